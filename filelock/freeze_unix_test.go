//go:build unix

package filelock_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

// Each freeze lasts while the other process goes through more than one journal.
func TestAProcessFrozenAtAnyMomentHoldsUpNoOtherName(t *testing.T) {
	dir, logA, logB := t.TempDir(), filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")
	frozen := start(t, counter, dir, "a", logA)
	start(t, counter, dir, "b", logB)
	for range 15 {
		testenv.Check(t, frozen.Process.Signal(syscall.SIGSTOP))
		awaitGrants(t, logB, 400)
		testenv.Check(t, frozen.Process.Signal(syscall.SIGCONT))
		awaitGrants(t, logA, 10)
	}
	checkLog(t, logA)
	checkLog(t, logB)
}

func TestAFrozenHolderKeepsItsLock(t *testing.T) {
	dir := t.TempDir()
	testenv.Check(t, start(t, holder, dir).Process.Signal(syscall.SIGSTOP))
	locker := open(t, dir, 100*time.Millisecond)
	if _, err := locker.Acquire(t.Context(), "a", holdfast.Wait(500*time.Millisecond)); !errors.Is(err, holdfast.ErrHeld) {
		t.Errorf("got %v, want ErrHeld", err)
	}
	if expiry := acquire(t, locker, "b").Expiry(); time.Until(expiry) < 24*time.Hour {
		t.Errorf("a lease may expire at %v", expiry)
	}
}

func TestAHolderHearsThatItsDirectoryHasGone(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "locks")
	locker := open(t, dir, time.Second)
	lease := acquire(t, locker, "a")
	testenv.Check(t, os.Rename(dir, dir+".old"))
	eventually(t, "the loss", func() bool { return errors.Is(lease.Err(), holdfast.ErrLost) })
	if again := acquire(t, locker, "a"); again.Token() <= lease.Token() {
		t.Errorf("token %d follows %d", again.Token(), lease.Token())
	}
}
