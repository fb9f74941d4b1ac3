package drivertest

import (
	"context"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/faultnet"
)

type fault func(*faultnet.Proxy)

func hold(dir faultnet.Direction) fault { return func(link *faultnet.Proxy) { link.Hold(dir) } }
func drop(dir faultnet.Direction) fault { return func(link *faultnet.Proxy) { link.Drop(dir) } }

var refuse fault = (*faultnet.Proxy).Refuse

// The longest come first, so that the others run beside them.
var faultScenarios = []scenario{
	{"LiveWaitersKeepTheirOrderAndDeadOnesGo", network | Queue, func(e *env) {
		lease := e.acquire(e.openAt(e.backend.Addr, 3*time.Second))
		dying, link := e.openProxied(shortSession)
		first := e.queue(e.openAt(e.backend.Addr, 3*time.Second))
		dead := e.queue(dying)
		second := e.queue(e.open())
		link.Refuse()
		dead.cancel()
		time.Sleep(7 * time.Second)
		if entries := e.entries(); len(entries) != 3 {
			e.Errorf("want the holder and two waiters, got %+v", entries)
		}
		e.release(lease)
		lease = e.granted(first)
		e.stillWaiting(second)
		e.release(lease)
		e.release(e.granted(second))
	}},
	{"AShortBlackHoleLosesNothing", network, shortOutage(hold(faultnet.Both))},
	{"AShortRefusalLosesNothing", network, shortOutage(refuse)},
	{"ACutOffHolderHearsFirst", network, cutOff(hold(faultnet.Both))},
	{"AHolderThatCannotSendHearsFirst", network, cutOff(hold(faultnet.Requests))},
	{"AHolderThatCannotReceiveHearsFirst", network, cutOff(hold(faultnet.Replies))},
	{"ARefusedHolderHearsFirst", network, cutOff(refuse)},
	{"ACutOffReaderHearsFirst", network | SharedLocks, func(e *env) { e.cutOff(hold(faultnet.Both), []holdfast.Option{holdfast.Shared()}, nil) }},
	{"ACutOffPermitHolderHearsFirst", network | Semaphores, cutOff(hold(faultnet.Both), holdfast.Limit(3), holdfast.Permits(2))},
	{"AnExpiredWaiterQueuesAgain", network | Queue, func(e *env) {
		lease := e.acquire(e.open())
		locker, link := e.openProxied(shortSession)
		expired := e.queue(locker)
		rival := e.queue(e.open())
		link.Hold(faultnet.Both)
		e.awaitEntries(2)
		e.release(lease)
		lease = e.granted(rival)
		link.Heal()
		e.awaitEntries(2)
		e.stillWaiting(expired)
		e.release(lease)
		e.release(e.granted(expired))
	}},
	{"AnUnreachableServerIsNotABusyLock", network, func(e *env) {
		locker, link := e.openProxied(shortSession)
		link.Refuse()
		e.failed(e.start(locker, holdfast.Wait(0)), holdfast.ErrUnavailable)
		e.failed(e.start(locker, holdfast.Wait(moment)), holdfast.ErrUnavailable)
		_, err := locker.List(e.ctx, e.prefix)
		e.is(err, holdfast.ErrUnavailable)
		e.is(locker.Ping(e.ctx), holdfast.ErrUnavailable)
		_, err = e.backend.Open(e.ctx, link.Addr(), shortSession)
		e.is(err, holdfast.ErrUnavailable)

		patient := e.start(locker)
		link.Heal()
		e.release(e.granted(patient))
	}},
	{"ALostReplyToAnAcquireMakesOneEntry", network, lostReply()},
	{"ALostReplyToASemaphoreTakesItsPermitsOnce", network | Semaphores, lostReply(holdfast.Limit(2), holdfast.Permits(2))},
	{"CancellingAfterALostReplyLeavesNothing", network, cancelInFlight(drop(faultnet.Replies))},
	{"CancellingBeforeALateRequestLeavesNothing", network, cancelInFlight(hold(faultnet.Requests))},
	{"APermitComesBackAfterALostReply", network | Semaphores, cancelInFlight(drop(faultnet.Replies), holdfast.Limit(1))},
	{"ALostReplyToAReleaseIsNoLoss", network, interruptedRelease(drop(faultnet.Replies))},
	{"ALostReleaseIsSentAgain", network, interruptedRelease(drop(faultnet.Requests))},
	{"AGrantMissedDuringAnOutageIsFound", network, func(e *env) {
		lease := e.acquire(e.open())
		locker, link := e.openProxied(longSession)
		waiter := e.queue(locker)
		link.Drop(faultnet.Replies)
		e.release(lease)
		e.stillWaiting(waiter)
		link.Heal()
		e.release(e.granted(waiter))
	}},
}

func shortOutage(inject fault) func(*env) {
	return func(e *env) {
		locker, link := e.openProxied(6 * time.Second)
		lease := e.acquire(locker)
		rival := e.queue(e.open())
		session := locker.SessionTimeout()
		time.Sleep(session / 2) // past the head start that a new session has
		inject(link)
		time.Sleep(session * 3 / 10)
		link.Heal()
		time.Sleep(session * 7 / 10)
		e.ok(lease.Err())
		e.stillWaiting(rival)
		e.release(lease)
		e.release(e.granted(rival))
	}
}

func cutOff(inject fault, options ...holdfast.Option) func(*env) {
	return func(e *env) { e.cutOff(inject, options, options) }
}

func (e *env) cutOff(inject fault, holderOptions, rivalOptions []holdfast.Option) {
	locker, link := e.openProxied(3 * time.Second)
	holder := e.acquire(locker, holderOptions...)
	rival := e.queue(e.open(), rivalOptions...)
	inject(link)
	lease := e.granted(rival)
	// Not holder.Err, which reads the clock itself: this is about the holder that sits in a select.
	e.is(context.Cause(holder.Context()), holdfast.ErrLost)

	link.Heal()
	again := e.queue(locker, holderOptions...)
	e.is(holder.Err(), holdfast.ErrLost)
	e.is(holder.Release(e.ctx), holdfast.ErrLost)
	e.stillWaiting(again)
	e.release(lease)
	e.release(e.granted(again))
}

func lostReply(options ...holdfast.Option) func(*env) {
	return func(e *env) {
		locker, link := e.openProxied(longSession)
		e.release(e.acquire(locker, options...)) // so that the first request lost is the one that matters
		link.Drop(faultnet.Replies)
		call := e.start(locker, options...)
		e.stillWaiting(call)
		link.Heal()
		lease := e.granted(call)
		e.awaitEntries(1)
		e.release(lease)
	}
}

func cancelInFlight(inject fault, options ...holdfast.Option) func(*env) {
	return func(e *env) {
		locker, link := e.openProxied(longSession)
		e.release(e.acquire(locker, options...))
		inject(link)
		call := e.start(locker, options...)
		e.stillWaiting(call)
		call.cancel()
		e.failed(call, context.Canceled)
		link.Heal()
		time.Sleep(moment) // for a late request to land
		e.release(e.acquire(e.observer, options...))
	}
}

func interruptedRelease(inject fault) func(*env) {
	return func(e *env) {
		locker, link := e.openProxied(longSession)
		lease := e.acquire(locker)
		rival := e.queue(e.open())
		inject(link)
		time.AfterFunc(moment, link.Heal)
		e.release(lease)
		e.release(e.granted(rival))
	}
}
