package stockclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast/inventory"
)

// bulksInFlight lets the server take one request's locks while it commits another's.
const bulksInFlight = 4

// Member is one of many changes.
type Member interface {
	// Change is asked again for one whose outcome is unknown, and must then be one that cannot count twice.
	Change(again bool) inventory.Change
}

// Apply makes any number of changes, in requests modelled on like. It reports each outcome as it
// arrives, one at a time and in no fixed order.
func Apply[M Member](ctx context.Context, c *Client, like inventory.Bulk, members []M, report func(M, inventory.Outcome)) error {
	var reporting sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(bulksInFlight)
	for chunk := range slices.Chunk(members, inventory.MaxItems) {
		group.Go(func() error {
			return settle(ctx, c, like, chunk, func(member M, outcome inventory.Outcome) {
				reporting.Lock()
				defer reporting.Unlock()
				report(member, outcome)
			})
		})
	}
	return group.Wait()
}

// settle sends the members, and then again those whose outcome is unknown.
func settle[M Member](ctx context.Context, c *Client, bulk inventory.Bulk, members []M, report func(M, inventory.Outcome)) error {
	for attempt := 1; ctx.Err() == nil; attempt++ {
		bulk.Changes = make([]inventory.Change, len(members))
		for i, member := range members {
			bulk.Changes[i] = member.Change(attempt > 1)
		}
		outcomes, err := c.post(ctx, bulk)
		switch {
		case errors.Is(err, inventory.ErrUnavailable) && mayRetry(ctx, attempt, err):
			continue
		case attempt > 1 && errors.Is(err, ErrUnreachable):
			return fmt.Errorf("%w: %s has gone", inventory.ErrUnavailable, c.base)
		case err != nil:
			return err
		}
		var unknown []M
		for i, outcome := range outcomes {
			if outcome.Code == inventory.ErrUnavailable && attempt < attempts {
				unknown = append(unknown, members[i])
			} else {
				report(members[i], outcome)
			}
		}
		if members = unknown; len(members) == 0 {
			return nil
		}
	}
	return context.Cause(ctx)
}

func (c *Client) post(ctx context.Context, bulk inventory.Bulk) ([]inventory.Outcome, error) {
	answer, err := callOnce[struct{ Results []inventory.Outcome }](ctx, c, http.MethodPost, "/v1/stock", bulk)
	outcomes := answer.Results
	switch {
	case err != nil:
		return nil, err
	case len(outcomes) != len(bulk.Changes):
		return nil, fmt.Errorf("%s answered %d of %d changes", c.base, len(outcomes), len(bulk.Changes))
	case len(outcomes) == inventory.MaxItems && !slices.ContainsFunc(outcomes, func(o inventory.Outcome) bool { return o.Code != inventory.ErrUnavailable }):
		// With nothing done, a back end is down, and the rest of the members would only wait for it too.
		return nil, fmt.Errorf("%w: %s", inventory.ErrUnavailable, outcomes[0].Detail)
	}
	return outcomes, nil
}
