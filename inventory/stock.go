package inventory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
)

// Set creates or changes a product. It is refused with [ErrBelowHeld] or [ErrVersionMoved].
func (e *Engine) Set(ctx context.Context, setting Setting) (Level, error) {
	if err := setting.check(); err != nil {
		return Level{}, err
	}
	v := e.do(ctx, setCommand(setting))
	return v.level, v.err
}

// Adjust adds to a product's stock or takes from it. applied is false if it had been done before.
// It is refused with [ErrNotFound], [ErrBelowHeld] or [ErrIDReused].
func (e *Engine) Adjust(ctx context.Context, adjustment Adjustment) (level Level, applied bool, err error) {
	if err := adjustment.check(); err != nil {
		return Level{}, false, err
	}
	if adjustment.Delta == 0 {
		return Level{}, false, invalid("delta is missing or zero")
	}
	v := e.do(ctx, adjustCommand(adjustment, false))
	return v.level, v.result == Updated, v.err
}

// Apply makes the changes, and returns the outcome of each in the same order. If one is malformed,
// none is made. A member whose Code is [ErrUnavailable] is to be sent again.
func (e *Engine) Apply(ctx context.Context, bulk Bulk) ([]Outcome, error) {
	if n := len(bulk.Changes); n == 0 || n > MaxItems {
		return nil, invalid("there are %d changes; there must be from 1 to %d", n, MaxItems)
	}
	requests := make([]*request, len(bulk.Changes))
	for i, change := range bulk.Changes {
		c, err := bulk.command(change)
		if err == nil {
			requests[i], err = e.newRequest(c)
		}
		if err != nil {
			return nil, within(fmt.Sprintf("changes[%d]", i), err)
		}
	}
	if err := e.rehearse(ctx, requests); err != nil {
		return nil, err
	}
	// Each lock in flight costs kilobytes, so only a few bulks take theirs at a time.
	if changing := effective(requests); !bulk.DryRun && len(changing) > 0 {
		if err := e.bulks.take(ctx); err != nil {
			return nil, err
		}
		defer e.bulks.free()
		if err := e.run(ctx, changing); err != nil {
			return nil, err
		}
	}
	outcomes := make([]Outcome, len(requests))
	for i, r := range requests {
		outcomes[i] = Outcome{SKU: bulk.Changes[i].SKU, Result: r.result, OnHand: r.level.OnHand, Held: r.level.Held, Available: r.level.Available}
		if code, ok := errors.AsType[Code](r.err); ok {
			outcomes[i].Result, outcomes[i].Code, outcomes[i].Detail = Refused, code, r.err.Error()
		}
	}
	return outcomes, nil
}

func (b Bulk) command(c Change) (command, error) {
	setting := Setting{
		SKU: c.SKU, OnHand: c.OnHand, Available: c.Available,
		LimitPerCustomer: c.LimitPerCustomer, LimitSince: c.LimitSince, Reason: b.Reason,
	}
	switch {
	case c.Delta == nil && cmp.Or(c.OnHand, c.Available) == nil:
		return command{}, invalid("give on_hand, available or delta")
	case c.Delta == nil:
		return setCommand(setting), setting.check()
	case setting != Setting{SKU: c.SKU, Reason: b.Reason}:
		return command{}, invalid("delta cannot go with another count or a limit")
	}
	adjustment := Adjustment{SKU: c.SKU, ID: b.ID, Delta: *c.Delta, Reason: b.Reason}
	return adjustCommand(adjustment, true), adjustment.check()
}

// rehearse gives the requests the verdicts that they would get now, and changes nothing.
func (e *Engine) rehearse(ctx context.Context, requests []*request) error {
	commands := commandsOf(requests)
	snapshot, err := e.read(ctx, queryFor(commands))
	if err != nil {
		return err
	}
	_, verdicts := decide(snapshot, commands)
	for i, r := range requests {
		r.verdict = verdicts[i]
	}
	return nil
}

// effective leaves out the rehearsed requests that would change nothing, as most of a daily import
// does. Their verdicts were true when they were read, so they need no lock.
func effective(requests []*request) []*request {
	needed := make(map[string]bool)
	for _, r := range requests {
		if r.result != Unchanged && r.result != Replayed {
			needed[r.skus[0]] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(requests), func(r *request) bool { return !needed[r.skus[0]] })
}
