package orders

import (
	"context"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/internal/servers"
)

// shop is one contender's running servers.
type shop struct {
	servers []*servers.Process
	// count reads from the store the confirmed orders and the units left. It is nil if there is no store.
	count func(context.Context) (orders, left int64, err error)
}

// start runs n servers.
func (s *shop) start(ctx context.Context, n int, cleanup *trial.Cleanup, command func(listen string) servers.Command) error {
	for range n {
		server, err := servers.Start(ctx, "shop", 1, func(p *servers.Process) (servers.Command, error) {
			c := command(p.Addr())
			c.Ready = p.Accepts
			return c, nil
		})
		if err != nil {
			return err
		}
		cleanup.Defer(server.Close)
		s.servers = append(s.servers, server)
	}
	return nil
}

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakMemory is 0 where there is no /proc.
func (s *shop) peakMemory() (peak int64) {
	for _, server := range s.servers {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", server.PID()))
		if match := highWaterMark.FindSubmatch(status); match != nil {
			kib, _ := strconv.ParseInt(string(match[1]), 10, 64)
			peak = max(peak, kib<<10)
		}
	}
	return peak
}

// profiler is added to the binary only when profiles are wanted. It serves them on a socket in the
// server's own directory.
const profiler = `package main

import (
	"net"
	"net/http"
	_ "net/http/pprof"
)

func init() {
	listener, err := net.Listen("unix", "pprof")
	if err != nil {
		panic(err)
	}
	go http.Serve(listener, nil)
}
`

// build compiles the holdfast command of this checkout into dir.
func build(ctx context.Context, dir string, profiled bool) (binary string, err error) {
	listed, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/holdfast-go/holdfast").Output()
	if err != nil {
		return "", fmt.Errorf("find Holdfast's source, which needs bench/ as the working directory: %w", err)
	}
	source := filepath.Join(strings.TrimSpace(string(listed)), "cmd", "holdfast")
	binary = filepath.Join(dir, "holdfast.exe")
	args := []string{"build", "-C", source, "-o", binary}
	if profiled {
		added, overlay := filepath.Join(dir, "profiler.go"), filepath.Join(dir, "overlay.json")
		for file, content := range map[string]string{
			added:   profiler,
			overlay: fmt.Sprintf(`{"Replace":{%q:%q}}`, filepath.Join(source, "profiler.go"), added),
		} {
			if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
				return "", err
			}
		}
		args = append(args, "-overlay", overlay)
	}
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build holdfast: %w\n%s", err, output)
	}
	return binary, nil
}

// profile starts a CPU profile of each server.
func (s *shop) profile(ctx context.Context, plan trial.Plan, running *errgroup.Group) {
	url := fmt.Sprint("http://server/debug/pprof/profile?seconds=", math.Ceil(plan.Window.Seconds()))
	for i, server := range s.servers {
		client := &http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", filepath.Join(server.Dir, "pprof"))
		}}}
		running.Go(func() error {
			profile, err := call(ctx, client, http.MethodGet, url, nil)
			if err != nil {
				return err
			}
			return os.WriteFile(fmt.Sprintf("%s-server%d.prof", plan.Profile, i+1), profile, 0o600)
		})
	}
}

// call makes a request that is not measured.
func call(ctx context.Context, client *http.Client, method, url string, body io.Reader) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, url, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s %s: %s: %s", method, url, response.Status, answer)
	}
	return answer, err
}
