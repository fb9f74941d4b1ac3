package drivertest

import (
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast-go/holdfast"
)

// crowd runs work on several goroutines for each of several Lockers, and fails on any error.
func (e *env) crowd(lockers, workers int, work func(locker *holdfast.Locker, worker int) error) {
	e.Helper()
	opened := make([]*holdfast.Locker, lockers)
	for i := range opened {
		opened[i] = e.open()
	}
	errs := make([]error, lockers*workers)
	var running sync.WaitGroup
	for i := range errs {
		running.Go(func() { errs[i] = work(opened[i%lockers], i) })
	}
	running.Wait()
	e.ok(errors.Join(errs...))
}

func repeat(times int, step func(i int) error) error {
	for i := range times {
		if err := step(i); err != nil {
			return err
		}
	}
	return nil
}

// room is what a lock protects. It notices too many being inside, and tokens out of order.
type room struct {
	capacity int

	mu                   sync.Mutex
	inside               int
	highest, highestSole holdfast.Token
}

// visit takes up some of the room while stay runs. A token of 0 is not checked.
func (r *room) visit(places int, token holdfast.Token, stay func()) error {
	err := r.enter(places, token)
	stay()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.inside -= places
	return err
}

func (r *room) enter(places int, token holdfast.Token) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.inside += places; r.inside > r.capacity {
		return fmt.Errorf("%d are inside, where only %d fit", r.inside, r.capacity)
	}
	floor := r.highestSole
	if places == r.capacity {
		floor, r.highestSole = r.highest, token
	}
	r.highest = max(r.highest, token)
	if token != 0 && token <= floor {
		return fmt.Errorf("token %s came after %s", token, floor)
	}
	return nil
}
