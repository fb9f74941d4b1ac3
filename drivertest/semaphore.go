package drivertest

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-go/holdfast"
)

var semaphoreScenarios = []scenario{
	{"ASemaphoreAdmitsItsLimitOrIsRefused", 0, func(e *env) {
		a, b, limit := e.open(), e.open(), holdfast.Limit(3)
		if e.backend.Lacks&Semaphores != 0 {
			e.failed(e.start(a, limit), errors.ErrUnsupported)
			return
		}
		first, second, third := e.acquire(a, limit), e.acquire(b, limit), e.acquire(a, limit)
		e.requireHeld(b, limit)
		fourth, fifth := e.queue(b, limit), e.queue(a, limit)
		e.release(second) // any holder will do, not only the first or the last
		second = e.granted(fourth)
		e.stillWaiting(fifth)
		e.release(first)
		e.release(e.granted(fifth), second, third)
	}},
	{"SeveralPermitsComeTogetherAndInOrder", Semaphores, func(e *env) {
		a, b, limit := e.open(), e.open(), holdfast.Limit(3)
		two := e.acquire(a, limit, holdfast.Permits(2))
		e.requireHeld(b, limit, holdfast.Permits(2))
		e.awaitEntries(1)
		all := e.queue(b, limit, holdfast.Permits(3))
		one := e.queue(a, limit)
		e.stillWaiting(all, one) // a permit is free, but taking it could starve the larger claim
		e.release(two)
		lease := e.granted(all)
		e.stillWaiting(one)
		e.release(lease)
		e.release(e.granted(one))
	}},
	{"DisagreeingOnTheLimitIsAnError", Semaphores, func(e *env) {
		a, b := e.open(), e.open()
		lease := e.acquire(a, holdfast.Limit(2))
		e.failed(e.start(b, holdfast.Limit(3)), holdfast.ErrMismatch)
		e.failed(e.start(b), holdfast.ErrMismatch)
		e.release(lease)
		e.awaitEntries(0)
		e.release(e.acquire(b, holdfast.Limit(3)))

		lease = e.acquire(a)
		e.failed(e.start(b, holdfast.Limit(2)), holdfast.ErrMismatch)
		e.release(lease)
	}},
	{"ASemaphoreIsNeverOverdrawn", Semaphores, func(e *env) {
		guarded := &room{capacity: 4}
		e.crowd(3, 3, func(locker *holdfast.Locker, worker int) error {
			return repeat(8, func(i int) error {
				permits := 1 + (worker+i)%3
				return locker.Do(e.ctx, e.name, func(context.Context, *holdfast.Lease) error {
					return guarded.visit(permits, 0, func() { time.Sleep(2 * time.Millisecond) })
				}, holdfast.Limit(guarded.capacity), holdfast.Permits(permits))
			})
		})
	}},
}
