package inventory

import (
	"cmp"
	"context"
)

// Place sells or holds everything in the cart, or nothing. If the same cart was accepted before, it
// returns that order as it now is, and placed is false. It is refused with [ErrOutOfStock],
// [ErrLimitExceeded], [ErrUnknownSKU], [ErrCustomerRequired] or [ErrIDReused].
func (e *Engine) Place(ctx context.Context, cart Cart) (order Order, placed bool, err error) {
	lines, err := sumItems(cart.Items)
	if err := cmp.Or(cart.check(), err); err != nil {
		return Order{}, false, err
	}
	v := e.do(ctx, placeCommand(cart, lines))
	return v.order, v.result == Created, v.err
}

// Confirm turns a hold into a sale. After the hold's expiry it succeeds only if the stock and the
// customer's limit still allow it. It is refused with [ErrExpired], [ErrCancelled] or [ErrNotFound].
func (e *Engine) Confirm(ctx context.Context, id string) (Order, error) {
	return e.change(ctx, orderCommand(id, (*batch).confirm))
}

// Cancel gives back, once, what a held or confirmed order has not returned.
// It is refused with [ErrExpired] or [ErrNotFound].
func (e *Engine) Cancel(ctx context.Context, id string) (Order, error) {
	return e.change(ctx, orderCommand(id, (*batch).cancel))
}

// Extend makes a hold last at least holdSeconds from now, and leaves a confirmed order as it is.
// It is refused with [ErrExpired], [ErrCancelled] or [ErrNotFound].
func (e *Engine) Extend(ctx context.Context, id string, holdSeconds int64) (Order, error) {
	if err := checkRange("hold_seconds", holdSeconds, 1, MaxHoldSeconds); err != nil {
		return Order{}, err
	}
	return e.change(ctx, extendCommand(id, holdSeconds))
}

// Return takes units of a confirmed order back. applied is false if it had been done before. It is
// refused with [ErrExceedsSold], [ErrNotConfirmed], [ErrCancelled], [ErrExpired], [ErrIDReused] or [ErrNotFound].
func (e *Engine) Return(ctx context.Context, r Return) (order Order, applied bool, err error) {
	lines, err := sumItems(r.Items)
	if err := cmp.Or(checkName("order id", r.OrderID), checkName("id", r.ID), err); err != nil {
		return Order{}, false, err
	}
	v := e.do(ctx, returnCommand(r, lines))
	return v.order, v.result == Created, v.err
}

func (e *Engine) change(ctx context.Context, c command) (Order, error) {
	if err := checkName("order id", c.orderID); err != nil {
		return Order{}, err
	}
	v := e.do(ctx, c)
	return v.order, v.err
}
