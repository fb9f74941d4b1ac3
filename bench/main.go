// Bench times Holdfast beside its peers, on real servers that it starts. See README.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/holdfast-go/holdfast/bench/locks"
	"github.com/holdfast-go/holdfast/bench/orders"
	"github.com/holdfast-go/holdfast/bench/report"
	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/rivals"
	"github.com/holdfast-go/holdfast/bench/trial"
)

func main() {
	rivals.Main()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, tables, progress io.Writer) error {
	opts, err := parseOptions(args, progress)
	if err != nil {
		return err
	}
	servers := rig.New(ctx, opts.warmup)
	defer servers.Run()
	suites, err := opts.choose(append(locks.Suites(servers, opts.resize), orders.Suite(servers, opts.profiles != "")))
	if err != nil {
		return err
	}
	if opts.list {
		list(tables, suites)
		return nil
	}
	if opts.tables != "" {
		file, err := os.Create(opts.tables)
		if err != nil {
			return err
		}
		defer file.Close()
		tables = io.MultiWriter(tables, file)
	}
	if opts.profiles != "" {
		if err := os.MkdirAll(opts.profiles, 0o750); err != nil {
			return err
		}
	}

	fmt.Fprintf(tables, "Medians of %d runs of %v, on %d cores, %s/%s, %s.\n\n",
		opts.runs, opts.window, runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	var failures []error
	for _, suite := range suites {
		section, err := measure(ctx, suite, opts, progress)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		report.Table(tables, section)
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// measure goes on after a contender has failed, and returns every failure.
func measure(ctx context.Context, suite trial.Suite, opts options, progress io.Writer) (report.Section, error) {
	section := report.Section{Title: suite.Title}
	var failures []error
	for _, w := range suite.Workloads {
		if ctx.Err() != nil {
			break
		}
		fmt.Fprintf(progress, "%s/%s\n", suite.Name, w.Name)
		plan := trial.Plan{Ramp: opts.window / 4, Window: opts.window}
		if opts.profiles != "" {
			plan.Profile = filepath.Join(opts.profiles, suite.Name+"-"+w.Name)
		}
		results := trial.Compare(ctx, w.Contenders, plan, opts.runs)
		section.Comparisons = append(section.Comparisons, report.Comparison{Workload: w, Results: results})
		for _, r := range results {
			if r.Err != nil {
				failures = append(failures, fmt.Errorf("%s/%s, %s: %w", suite.Name, w.Name, r.Name, r.Err))
			}
		}
	}
	return section, errors.Join(failures...)
}

func list(w io.Writer, suites []trial.Suite) {
	for _, suite := range suites {
		for _, workload := range suite.Workloads {
			fmt.Fprintf(w, "%-15s %-20s", suite.Name, workload.Name)
			for _, contender := range workload.Contenders {
				fmt.Fprint(w, " ", contender.Name)
			}
			fmt.Fprintln(w)
		}
	}
}
