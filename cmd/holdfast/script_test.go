//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/holdfast-go/holdfast/internal/testenv"
)

// patience bounds each wait for something that should happen.
const patience = 45 * time.Second

var chroots atomic.Int32

// privateZooKeeperURL returns a corner of the shared server that no other test uses.
func privateZooKeeperURL(t *testing.T) func() string {
	server := testenv.ZooKeeper(t).URL()
	return func() string { return fmt.Sprintf("%s/test%d", server, chroots.Add(1)) }
}

func fileLocksURL(t *testing.T) func() string {
	return func() string { return "file://" + t.TempDir() }
}

func TestCommandLineScripts(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/usage/*", fileLocksURL(t))
}

func TestLockScriptsOnFiles(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/locks/*", fileLocksURL(t))
}

func TestLockScriptsOnZooKeeper(t *testing.T) {
	t.Parallel()
	runScripts(t, "testdata/locks/*", privateZooKeeperURL(t))
}

func TestTourOfOtherBackEnds(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(*testing.T) string{
		"redis": func(t *testing.T) string {
			server := testenv.Redis(t)
			testenv.Check(t, server.SkipLockPause(t.Context()))
			return server.URL()
		},
		"etcd":     func(t *testing.T) string { return testenv.Etcd(t).URL() },
		"postgres": func(t *testing.T) string { return testenv.Database(t, testenv.Postgres(t)) },
		"mysql":    func(t *testing.T) string { return testenv.Database(t, testenv.MariaDB(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url := start(t)
			runScripts(t, "testdata/locks/tour.txtar", func() string { return url })
		})
	}
}

func runScripts(t *testing.T, pattern string, locksURL func() string) {
	files, err := filepath.Glob(pattern)
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts match %s: %v", pattern, err)
	}
	path := pathWithHoldfast(t)
	testscript.Run(t, testscript.Params{
		Files: files,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", path)
			env.Setenv("HOLDFAST_LOCKS", locksURL())
			return os.WriteFile(filepath.Join(env.WorkDir, "hold"), []byte(holdScript), 0o700)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": scriptExits, "await": scriptAwait},
	})
}

// holdScript, as "sh hold X", writes its token to X.in and runs until X.go exists.
const holdScript = `echo $HOLDFAST_TOKEN > $1.new; mv $1.new $1.in; until [ -e $1.go ]; do sleep 0.05; done`

func pathWithHoldfast(t *testing.T) string {
	return filepath.Dir(testenv.Binary(t)) + string(filepath.ListSeparator) + os.Getenv("PATH")
}

// scriptExits is "exits CODE COMMAND...".
func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// scriptAwait is "await SHELL-COMMAND", which repeats the command until it succeeds.
func scriptAwait(ts *testscript.TestScript, _ bool, args []string) {
	command := fmt.Sprintf("n=0; until %s; do [ $((n+=1)) -lt %d ] || exit 1; sleep 0.05; done",
		strings.Join(args, " "), patience/(50*time.Millisecond))
	ts.Check(ts.Exec("sh", "-c", command))
}
