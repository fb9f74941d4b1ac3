package filelock_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/filelock"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

// holder takes the lock and starts a child. Both live until their input ends.
var holder = testenv.Role{Name: "holder", Run: func(args []string) error {
	if len(args) > 0 {
		locker, err := filelock.OpenDir(context.Background(), args[0], nil)
		if err != nil {
			return err
		}
		defer locker.Close()
		if _, err := locker.Acquire(context.Background(), "a"); err != nil {
			return err
		}
		child := exec.CommandContext(context.Background(), os.Args[0])
		child.Stdin, child.Stdout = os.Stdin, os.Stdout
		return child.Run()
	}
	fmt.Println("ready")
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}}

// counter takes a lock for ever, and appends two lines with the token to a log each time. Its long
// label fills a journal quickly.
var counter = testenv.Role{Name: "counter", Run: func(args []string) error {
	locker, err := filelock.Open(context.Background(), fileURL(args[0], time.Hour), nil)
	if err != nil {
		return err
	}
	log, err := os.OpenFile(args[2], os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	fmt.Println("ready")
	for err == nil {
		err = locker.Do(context.Background(), args[1], func(_ context.Context, lease *holdfast.Lease) error {
			_, _ = fmt.Fprintf(log, "%031d\n", lease.Token()) // such lines never cross a page, so a kill cannot tear them
			_, err := fmt.Fprintf(log, "%031d\n", lease.Token())
			return err
		}, holdfast.Label(strings.Repeat("\x01", 1024)))
	}
	return err
}}

// start returns once the child is ready. It and its own children see their input end with the test.
func start(t *testing.T, role testenv.Role, args ...string) *exec.Cmd {
	t.Helper()
	input, keep, err := os.Pipe()
	testenv.Check(t, err)
	defer input.Close()
	child := testenv.Child(t, role, args...)
	child.Stdin = input
	output, err := child.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, child.Start())
	t.Cleanup(func() {
		keep.Close()
		kill(child)
	})
	_, err = bufio.NewReader(output).ReadString('\n')
	testenv.Check(t, err)
	return child
}

func kill(child *exec.Cmd) {
	_ = child.Process.Kill()
	_ = child.Wait()
}

func TestAKilledHoldersLockPassesAtOnceThoughItsChildLives(t *testing.T) {
	dir := t.TempDir()
	child := start(t, holder, dir)
	locker := open(t, dir, time.Hour)
	granted := queue(t, locker, "a")
	kill(child)
	testenv.Check(t, granted())
	testenv.Check(t, locker.Close())
	if files, _ := usage(dir); files != 1 {
		t.Errorf("%d files are left, want only the journal", files)
	}
}

func TestAKilledHoldersLockCanBeTried(t *testing.T) {
	dir := t.TempDir()
	locker := open(t, dir, time.Hour)
	kill(start(t, holder, dir))
	_, err := locker.TryAcquire(t.Context(), "a")
	testenv.Check(t, err)
}

func awaitGrants(t *testing.T, log string, grants int64) {
	t.Helper()
	size := func() int64 {
		info, err := os.Stat(log)
		testenv.Check(t, err)
		return info.Size()
	}
	want := size() + 64*grants
	eventually(t, "progress", func() bool { return size() >= want })
}

// checkLog fails if two holders overlapped or a token fell: either puts a line below the one before.
func checkLog(t *testing.T, log string) {
	t.Helper()
	content, err := os.ReadFile(log)
	testenv.Check(t, err)
	var last, repeats int64
	for line := range strings.FieldsSeq(string(content)) {
		token, err := strconv.ParseInt(line, 10, 64)
		if repeats++; token > last {
			repeats = 1
		}
		if err != nil || token < last || repeats > 2 {
			t.Fatalf("token %s follows %d", line, last)
		}
		last = token
	}
}

func TestProcessesKilledAtAnyMomentNeverOverlap(t *testing.T) {
	dir, log := t.TempDir(), filepath.Join(t.TempDir(), "log")
	children := []*exec.Cmd{start(t, counter, dir, "a", log), start(t, counter, dir, "a", log), start(t, counter, dir, "a", log)}
	for round := range 15 {
		kill(children[round%3])
		awaitGrants(t, log, 100)
		children[round%3] = start(t, counter, dir, "a", log)
	}
	checkLog(t, log)
}
