package inventory

import "context"

// The limits that tests go up to.
const (
	MaxQueued = maxQueued
	MaxJammed = maxJammed
	JamTime   = jamTime
	MaxWait   = maxWait
)

// Sweep looks for overdue holds now.
func (e *Engine) Sweep(ctx context.Context) error { return e.sweep(ctx) }

// Queued returns the weight of the requests that have no verdict.
func (e *Engine) Queued() int {
	e.queue.mu.Lock()
	defer e.queue.mu.Unlock()
	return e.queue.queued
}

// Ready returns how many requests wait for the committer.
func (e *Engine) Ready() int {
	e.queue.mu.Lock()
	defer e.queue.mu.Unlock()
	return len(e.queue.ready)
}
