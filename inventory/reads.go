package inventory

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/holdfast-go/holdfast"
)

// Level returns a product's stock, or [ErrNotFound]. Like every read, it takes no lock and sees
// each change that was answered before it began, by whichever engine.
func (e *Engine) Level(ctx context.Context, sku string) (Level, error) {
	if err := CheckSKU(sku); err != nil {
		return Level{}, err
	}
	snapshot, err := e.read(ctx, Query{SKUs: []string{sku}})
	if len(snapshot.Levels) == 0 {
		return Level{}, cmp.Or(err, noProduct(ErrNotFound, sku))
	}
	return snapshot.Levels[0], err
}

// Order returns an order, or [ErrNotFound].
func (e *Engine) Order(ctx context.Context, id string) (Order, error) {
	if err := checkName("order id", id); err != nil {
		return Order{}, err
	}
	snapshot, err := e.read(ctx, Query{OrderIDs: []string{id}})
	if len(snapshot.Orders) == 0 {
		return Order{}, cmp.Or(err, noOrder(id))
	}
	return snapshot.Orders[0], err
}

// Levels lists the products whose SKU starts with prefix, in byte order.
func (e *Engine) Levels(ctx context.Context, prefix string, paging Paging) (Page[Level], error) {
	if err := checkOptionalName("prefix", prefix); err != nil {
		return Page[Level]{}, err
	}
	return list(ctx, e, paging, func(l Level) string { return l.SKU },
		func(ctx context.Context, paging Paging) ([]Level, error) { return e.store.Levels(ctx, prefix, paging) })
}

// Orders lists the orders that have the status, or all if it is empty, in byte order of their ids.
// A page of large carts may be shorter than its limit.
func (e *Engine) Orders(ctx context.Context, status Status, paging Paging) (Page[Order], error) {
	if !slices.Contains([]Status{"", Held, Confirmed, Cancelled, Expired}, status) {
		return Page[Order]{}, invalid("status %q is not held, confirmed, cancelled or expired", status)
	}
	paging, err := paging.withDefaults()
	if err != nil {
		return Page[Order]{}, err
	}
	page := Page[Order]{Items: []Order{}}
	for lines := 0; len(page.Items) < paging.Limit && lines < maxPageLines; paging.After = page.Next {
		part, err := list(ctx, e, Paging{After: paging.After, Limit: min(paging.Limit-len(page.Items), DefaultPageSize)},
			func(o Order) string { return o.ID },
			func(ctx context.Context, paging Paging) ([]Order, error) { return e.store.Orders(ctx, status, paging) })
		if err != nil {
			return Page[Order]{}, err
		}
		for _, order := range part.Items {
			lines += len(order.Items)
		}
		if page.Items, page.Next = append(page.Items, part.Items...), part.Next; page.Next == "" {
			break
		}
	}
	return page, nil
}

// maxPageLines ends a page of orders early, which bounds its memory.
const maxPageLines = 20_000

// Ledger lists every change to a product's stock, oldest first unless newestFirst.
func (e *Engine) Ledger(ctx context.Context, sku string, newestFirst bool, paging Paging) (Page[Entry], error) {
	paging, err := paging.withDefaults()
	if err != nil {
		return Page[Entry]{}, err
	}
	after, err := strconv.ParseUint(cmp.Or(paging.After, "0"), 10, 62)
	if err != nil {
		return Page[Entry]{}, invalid("after %q is not a version", paging.After)
	}
	level, err := e.Level(ctx, sku)
	if err != nil {
		return Page[Entry]{}, err
	}
	// Versions have no gaps, so a page is a range of them.
	page := Page[Entry]{Items: []Entry{}}
	first, last := int64(after)+1, min(int64(after)+int64(paging.Limit), level.Version)
	if newestFirst {
		last = min(cmp.Or(int64(after), level.Version+1)-1, level.Version)
		if first = max(1, last-int64(paging.Limit)+1); first > 1 {
			page.Next = strconv.FormatInt(first, 10)
		}
	} else if last < level.Version {
		page.Next = strconv.FormatInt(last, 10)
	}
	runs, err := bounded(ctx, e.reads, func(ctx context.Context) ([]Run, error) { return e.store.Ledger(ctx, sku, first, last+maxRun-1) })
	if err != nil {
		return Page[Entry]{}, err
	}
	for _, run := range runs {
		page.Items = append(page.Items, slices.DeleteFunc(run.entries(), func(e Entry) bool { return e.Version < first || e.Version > last })...)
	}
	if newestFirst {
		slices.Reverse(page.Items)
	}
	return page, nil
}

// Locks lists who holds and awaits the products' locks, other programs included.
func (e *Engine) Locks(ctx context.Context) ([]holdfast.Entry, error) {
	return bounded(ctx, e.listings, func(ctx context.Context) ([]holdfast.Entry, error) {
		if e.names.constant {
			return e.locker.Entries(ctx, e.names.prefix)
		}
		return e.locker.List(ctx, e.names.prefix)
	})
}

func (e *Engine) read(ctx context.Context, query Query) (Snapshot, error) {
	return bounded(ctx, e.reads, func(ctx context.Context) (Snapshot, error) { return e.store.Read(ctx, query) })
}

// list reads one member more than the page takes, to know whether another page follows.
func list[T any](ctx context.Context, e *Engine, paging Paging, key func(T) string, read func(context.Context, Paging) ([]T, error)) (Page[T], error) {
	paging, err := paging.withDefaults()
	if err != nil {
		return Page[T]{}, err
	}
	items, err := bounded(ctx, e.reads, func(ctx context.Context) ([]T, error) {
		return read(ctx, Paging{After: paging.After, Limit: paging.Limit + 1})
	})
	if len(items) > paging.Limit {
		return Page[T]{Items: items[:paging.Limit], Next: key(items[paging.Limit-1])}, nil
	}
	return Page[T]{Items: append([]T{}, items...)}, err
}
