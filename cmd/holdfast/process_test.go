//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/internal/testenv"
)

// workspace is a directory in which real holdfast processes run, on one back end.
type workspace struct {
	t        *testing.T
	dir, url string
}

func newWorkspace(t *testing.T, url string) *workspace {
	return &workspace{t: t, dir: t.TempDir(), url: url}
}

// command has a session of its own, away from the terminal that runs the tests.
func (w *workspace) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = w.dir
	cmd.Env = []string{"PATH=" + pathWithHoldfast(w.t), "HOLDFAST_LOCKS=" + w.url, "HOME=" + w.dir, "TERM=dumb"}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd
}

type running struct {
	t      *testing.T
	pid    int
	code   int
	output strings.Builder // valid once ended is closed
	ended  chan struct{}
}

func (w *workspace) holdfast(args ...string) *running {
	return w.start(w.command(testenv.Binary(w.t), args...))
}

func (w *workspace) start(cmd *exec.Cmd) *running {
	w.t.Helper()
	r := &running{t: w.t, ended: make(chan struct{})}
	if cmd.Stdout == nil {
		cmd.Stdout, cmd.Stderr = &r.output, &r.output
	}
	cmd.WaitDelay = time.Second
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	r.pid = cmd.Process.Pid
	go func() {
		defer close(r.ended)
		_ = cmd.Wait()
		r.code = cmd.ProcessState.ExitCode()
	}()
	w.t.Cleanup(func() {
		_ = cmd.Process.Kill()
		<-r.ended
	})
	return r
}

func (r *running) signal(sig syscall.Signal) {
	r.t.Helper()
	if err := syscall.Kill(r.pid, sig); err != nil {
		r.t.Fatal(err)
	}
}

// wantExit waits for the process, and checks its exit code and that it printed text.
func (r *running) wantExit(code int, text string) {
	r.t.Helper()
	select {
	case <-r.ended:
	case <-time.After(patience):
		r.t.Fatal("the process is still running")
	}
	if r.code != code || !strings.Contains(r.output.String(), text) {
		r.t.Fatalf("exit code %d and output %q, want %d and %q", r.code, r.output.String(), code, text)
	}
}

// read waits for a line in the named file, and returns the file's text.
func (w *workspace) read(name string) (text string) {
	w.t.Helper()
	awaitTrue(w.t, "a line in "+name, func() bool {
		data, _ := os.ReadFile(filepath.Join(w.dir, name))
		text = string(data)
		return strings.HasSuffix(text, "\n")
	})
	return strings.TrimSpace(text)
}

func (w *workspace) pid(name string) int {
	w.t.Helper()
	pid, err := strconv.Atoi(w.read(name))
	if err != nil {
		w.t.Fatal(err)
	}
	return pid
}

// awaitWaiter returns once somebody awaits a lock.
func (w *workspace) awaitWaiter() {
	w.t.Helper()
	awaitTrue(w.t, "a waiter", func() bool {
		table, _ := w.command(testenv.Binary(w.t), "locks", "list", "--waiters").Output()
		return strings.Contains(string(table), "waiting")
	})
}

// isAlive counts a zombie as dead, since a container may have no init to collect it.
func isAlive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) && !strings.Contains(string(stat), ") Z ")
}

func awaitDeath(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		awaitTrue(t, "the end of process "+strconv.Itoa(pid), func() bool { return !isAlive(pid) })
	}
}

func awaitTrue(t *testing.T, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
