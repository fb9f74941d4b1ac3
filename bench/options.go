package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-go/holdfast/bench/locks"
	"github.com/holdfast-go/holdfast/bench/trial"
)

type options struct {
	suites, workloads, contenders names
	list                          bool

	runs, scale    int
	window, warmup time.Duration
	resize         locks.Shape

	tables, chart, profiles string
}

func parseOptions(args []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	all := flags.Bool("all", false, "run everything, and not just the two hot workloads")
	flags.Var(&o.suites, "suite", "run only the suites with these `names`, separated by commas")
	flags.Var(&o.workloads, "workload", "run only the workloads with these `names`")
	flags.Var(&o.contenders, "contender", "run only the contenders with these `names`")
	flags.BoolVar(&o.list, "list", false, "print the names of suites, workloads and contenders")
	flags.IntVar(&o.runs, "runs", 3, "runs of each contender")
	flags.DurationVar(&o.window, "duration", time.Second, "measured time of each run")
	flags.DurationVar(&o.warmup, "warmup", 20*time.Second, "work for each ZooKeeper server, and for Curator, before it is measured")
	flags.IntVar(&o.resize.Clients, "clients", 0, "clients of each mutex workload, instead of its own number")
	flags.IntVar(&o.resize.Workers, "workers", 0, "workers of each such client")
	flags.IntVar(&o.resize.Names, "names", 0, "lock names that they choose from")
	flags.DurationVar(&o.resize.Work, "work", 0, "time for which they hold each lock")
	flags.IntVar(&o.scale, "scale", 1, "multiply the sizes in the memory suite by this")
	flags.StringVar(&o.tables, "tables", os.DevNull, "write the tables to this `file` too")
	flags.StringVar(&o.chart, "chart", os.DevNull, "draw a chart in this SVG `file`")
	flags.StringVar(&o.profiles, "profile", "", "write CPU profiles of Holdfast's last runs into this `directory`")
	switch err := flags.Parse(args); {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: choose with -suite and -workload", flags.Arg(0))
	case o.runs < 1 || o.scale < 1 || o.window <= 0:
		return o, errors.New("-runs, -scale and -duration must be positive")
	case min(o.resize.Clients, o.resize.Workers, o.resize.Names) < 0 || min(o.warmup, o.resize.Work) < 0:
		return o, errors.New("-clients, -workers, -names, -work and -warmup must not be negative")
	}
	if !*all && !o.list && o.suites == nil && o.workloads == nil {
		o.suites, o.workloads = names{"zookeeper", "orders"}, names{"hot"}
	}
	return o, nil
}

// memory is the name of the suite of figures, whose contenders are the back ends.
const memory = "memory"

// choose keeps what the options name. A name that selects nothing is an error.
func (o options) choose(suites []trial.Suite, figures []trial.Figure) ([]trial.Suite, []trial.Figure, error) {
	var found names
	unwanted := func(suite, workload, contender string) bool {
		wanted := o.suites.allow(suite) && o.workloads.allow(workload) && o.contenders.allow(contender)
		if wanted {
			found = append(found, suite, workload, contender)
		}
		return !wanted
	}
	for i := range suites {
		suite := &suites[i]
		for j := range suite.Workloads {
			w := &suite.Workloads[j]
			w.Contenders = slices.DeleteFunc(w.Contenders, func(c trial.Contender) bool { return unwanted(suite.Name, w.Name, c.Name) })
		}
		suite.Workloads = slices.DeleteFunc(suite.Workloads, func(w trial.Workload) bool { return len(w.Contenders) == 0 })
	}
	suites = slices.DeleteFunc(suites, func(s trial.Suite) bool { return len(s.Workloads) == 0 })
	figures = slices.DeleteFunc(figures, func(f trial.Figure) bool { return unwanted(memory, f.Name, f.BackEnd) })
	if missing := slices.DeleteFunc(slices.Concat(o.suites, o.workloads, o.contenders), found.has); len(missing) > 0 {
		return nil, nil, fmt.Errorf("nothing to run for %s: see -list", strings.Join(missing, ", "))
	}
	return suites, figures, nil
}

// names is a flag that lists names.
type names []string

func (n *names) String() string { return strings.Join(*n, ",") }

func (n *names) Set(text string) error {
	*n = append(*n, strings.Split(text, ",")...)
	return nil
}

func (n names) has(name string) bool { return slices.Contains(n, name) }

// allow lets every name through if none is listed.
func (n names) allow(name string) bool { return n == nil || n.has(name) }
