package locks

import (
	"bufio"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
)

//go:embed Curator.java
var curatorSource []byte

// curator is the JVM that runs Curator.java. One serves every workload, so that it stays warm.
type curator struct {
	rig     *rig.Rig
	process *exec.Cmd
	orders  io.Writer
	answers *bufio.Reader
	warm    map[string]bool // by recipe
}

func newCurator(r *rig.Rig) *curator { return &curator{rig: r, warm: map[string]bool{}} }

// recipe returns the opener of one of the recipes in Curator.java, with its nodes under parent.
func (c *curator) recipe(name, parent string) opener {
	return func(ctx context.Context, urls []string, shape Shape, _ *trial.Cleanup) (trial.Run, error) {
		var addrs []string
		for _, url := range urls {
			addrs = append(addrs, hostOf(url))
		}
		hosts := strings.Join(addrs, ",")
		if c.process == nil {
			if err := c.start(); err != nil {
				return nil, err
			}
			// Many names make the most calls in a given time, and one name the longest listings.
			for _, names := range []int{64, 1} {
				shape := Shape{Clients: 2, Workers: 32, Names: names}
				if _, err := c.run(ctx, "mutex", hosts, "/warm-curator", shape, trial.Plan{Window: c.rig.Warmup / 2}); err != nil {
					return nil, err
				}
			}
		}
		if !c.warm[name] {
			c.warm[name] = true
			if _, err := c.run(ctx, name, hosts, parent, shape, trial.Plan{Window: c.rig.Warmup / 10}); err != nil {
				return nil, err
			}
		}
		return func(ctx context.Context, plan trial.Plan) (trial.Sample, error) {
			tallies, err := c.run(ctx, name, hosts, parent, shape, plan)
			if err != nil {
				return trial.Sample{}, err
			}
			return trial.Summarize(plan, tallies), nil
		}, nil
	}
}

func (c *curator) start() error {
	var classPath []string
	for _, name := range []string{"zookeeper", "curator-client", "curator-framework", "curator-recipes", "guava", "slf4j-api", "slf4j-nop"} {
		jar := "/usr/share/java/" + name + ".jar"
		if _, err := os.Stat(jar); err != nil {
			return fmt.Errorf("run `apt-get install libcurator-recipes-java default-jdk-headless`: %w", err)
		}
		classPath = append(classPath, jar)
	}
	dir, err := os.MkdirTemp("", "holdfast-curator-")
	if err != nil {
		return err
	}
	c.rig.Defer(func() { _ = os.RemoveAll(dir) })
	source := filepath.Join(dir, "Curator.java")
	if err := os.WriteFile(source, curatorSource, 0o600); err != nil {
		return err
	}
	process := exec.Command("java", "-XX:-UsePerfData", "-cp", strings.Join(classPath, ":"), source)
	process.Stderr = os.Stderr
	orders, inErr := process.StdinPipe()
	answers, outErr := process.StdoutPipe()
	if err := errors.Join(inErr, outErr, process.Start()); err != nil {
		return err
	}
	c.rig.Defer(func() {
		_ = process.Process.Kill()
		_ = process.Wait()
	})
	c.process, c.orders, c.answers = process, orders, bufio.NewReader(answers)
	return nil
}

func (c *curator) run(ctx context.Context, recipe, hosts, parent string, shape Shape, plan trial.Plan) ([]trial.Tally, error) {
	defer context.AfterFunc(ctx, func() { _ = c.process.Process.Kill() })()
	if _, err := fmt.Fprintln(c.orders, recipe, hosts, parent, shape.Clients, shape.Workers, shape.Names, shape.limit,
		shape.Work.Nanoseconds(), plan.Ramp.Nanoseconds(), plan.Window.Nanoseconds()); err != nil {
		return nil, fmt.Errorf("the JVM has gone: %w", err)
	}
	answer, err := c.answers.ReadBytes('\n')
	if err != nil {
		return nil, fmt.Errorf("the JVM has gone: %w", errors.Join(context.Cause(ctx), err))
	}
	var tallies []trial.Tally
	if json.Unmarshal(answer, &tallies) != nil {
		return nil, errors.New(strings.TrimSpace(string(answer)))
	}
	return tallies, nil
}
