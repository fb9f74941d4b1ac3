package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/driver"
)

const (
	// noticeTime is how long a wait lasts before a user at a terminal is told what it is for.
	noticeTime = time.Second
	// shortestOutage is the least that a wait rides out, however short the session time: enough
	// for a server to restart.
	shortestOutage = 10 * time.Second
)

// acquireUntilSignalled connects and takes the lock. Even after an error, the caller closes the
// Locker if there is one.
func (w *wrapper) acquireUntilSignalled() (locker *holdfast.Locker, lease *holdfast.Lease, err error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(w.cmd.Context()))
	defer cancel()
	if w.cmd.Context().Err() != nil { // it came before w.signals was listening
		return nil, nil, signalExit(syscall.SIGTERM)
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		if locker, err = w.backend.open(ctx); err == nil {
			lease, err = w.acquire(ctx, locker)
		}
	}()
	select {
	case <-done:
		return locker, lease, err
	case sig := <-w.signals:
		cancel()
		<-done
		return locker, nil, signalExit(sig)
	}
}

func signalExit(sig os.Signal) error {
	return withExitCode(128+int(sig.(syscall.Signal)), nil)
}

func (w *wrapper) acquire(ctx context.Context, locker *holdfast.Locker) (*holdfast.Lease, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)

	options := []holdfast.Option{holdfast.Label(w.label)}
	if w.shared {
		options = append(options, holdfast.Shared())
	}
	if w.cmd.Flags().Changed("limit") {
		options = append(options, holdfast.Limit(w.limit))
	}
	switch {
	case w.nonblock:
		options = append(options, holdfast.Wait(0))
	case w.cmd.Flags().Changed("wait"):
		options = append(options, holdfast.Wait(time.Duration(w.wait)))
	default:
		if err := w.refuseDeadlock(ctx, locker); err != nil {
			return nil, err
		}
		go func() { cancel(awaitLongOutage(ctx, locker)) }()
	}
	notice := time.AfterFunc(noticeTime, func() { w.explainWait(ctx, locker) })
	lease, err := locker.Acquire(ctx, w.name, options...)
	notice.Stop()

	switch {
	case errors.Is(err, holdfast.ErrHeld) && w.quiet:
		return nil, withExitCode(w.busyCode, nil)
	case errors.Is(err, holdfast.ErrHeld):
		return nil, withExitCode(w.busyCode, errors.New(w.describeBusy(ctx, locker)))
	case errors.Is(err, context.Canceled):
		return nil, context.Cause(ctx)
	}
	return lease, err
}

// refuseDeadlock fails if this is part of a job that holds the lock, and so would wait for itself.
func (w *wrapper) refuseDeadlock(ctx context.Context, locker *holdfast.Locker) error {
	if os.Getenv(lockVariable) != w.name {
		return nil
	}
	queue, err := locker.Entries(ctx, w.name)
	if slices.ContainsFunc(holdersOf(queue), func(holder holdfast.Entry) bool {
		excludes := holder.Mode == driver.Exclusive || holder.Mode == driver.Shared && !w.shared
		return excludes && holder.Token.String() == os.Getenv(tokenVariable)
	}) {
		return fmt.Errorf("lock %q: %w", w.name, holdfast.ErrDeadlock)
	}
	return err
}

// awaitLongOutage returns when the back end has been out of reach for two session times, so that
// a wait with no limit does not hang on a dead server.
func awaitLongOutage(ctx context.Context, locker *holdfast.Locker) error {
	const checks = 10
	outage := max(2*locker.SessionTimeout(), shortestOutage)
	ticks := time.NewTicker(outage / checks)
	defer ticks.Stop()
	for failures := 0; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticks.C:
		}
		if err := locker.Ping(ctx); err == nil {
			failures = 0
		} else if failures++; failures == checks {
			return withExitCode(exitUnavailable, fmt.Errorf("gave up after %s: %w", outage, err))
		}
	}
}

func (w *wrapper) explainWait(ctx context.Context, locker *holdfast.Locker) {
	if w.quiet || !isTerminal(w.cmd.ErrOrStderr()) {
		return
	}
	if busy := w.describeBusy(ctx, locker); ctx.Err() == nil {
		warnf(w.cmd, "waiting: %s", busy)
	}
}

func (w *wrapper) describeBusy(ctx context.Context, locker *holdfast.Locker) string {
	queue, _ := locker.Entries(ctx, w.name) // the lock was busy, whether or not we can say who had it
	if holders := holdersOf(queue); len(holders) > 0 {
		return fmt.Sprintf("lock %q is held by %s", w.name, describeHolders(holders))
	}
	return fmt.Sprintf("lock %q is busy", w.name)
}
