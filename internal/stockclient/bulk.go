package stockclient

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast/inventory"
)

// bulksInFlight lets the server take one request's locks while it commits another's.
const bulksInFlight = 4

// Apply makes a change for each of any number of members, in requests modelled on like. It reports
// each outcome as it arrives, one at a time and in no fixed order.
func Apply[Member any](ctx context.Context, c *Client, like inventory.Bulk, members []Member,
	change func(Member) inventory.Change, report func(Member, inventory.Outcome),
) error {
	var reporting sync.Mutex
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(bulksInFlight)
	for chunk := range slices.Chunk(members, inventory.MaxItems) {
		group.Go(func() error {
			if ctx.Err() != nil {
				return context.Cause(ctx)
			}
			bulk := like
			bulk.Changes = make([]inventory.Change, len(chunk))
			for i, member := range chunk {
				bulk.Changes[i] = change(member)
			}
			outcomes, err := c.settle(ctx, bulk, attempts)
			reporting.Lock()
			defer reporting.Unlock()
			for i, outcome := range outcomes {
				report(chunk[i], outcome)
			}
			return err
		})
	}
	return group.Wait()
}

// settle sends a bulk, and then again those of its members whose outcome is unknown.
func (c *Client) settle(ctx context.Context, bulk inventory.Bulk, attemptsLeft int) ([]inventory.Outcome, error) {
	answer, err := call[struct{ Results []inventory.Outcome }](ctx, c, http.MethodPost, "/v1/stock", bulk)
	if err != nil {
		return nil, err
	}
	outcomes, sent := answer.Results, bulk.Changes
	if len(outcomes) != len(sent) {
		return nil, fmt.Errorf("%s answered %d of %d changes", c.base, len(outcomes), len(sent))
	}
	var unknown []int
	bulk.Changes = nil
	for i, outcome := range outcomes {
		if outcome.Code == inventory.ErrUnavailable {
			unknown, bulk.Changes = append(unknown, i), append(bulk.Changes, sent[i])
		}
	}
	if len(unknown) == 0 || attemptsLeft == 1 {
		return outcomes, nil
	}
	// With nothing done, a back end is down, and the rest of the members would only wait for it too.
	if len(unknown) == inventory.MaxItems && attemptsLeft < attempts {
		return outcomes, fmt.Errorf("%w: %s", inventory.ErrUnavailable, outcomes[0].Detail)
	}
	retried, err := c.settle(ctx, bulk, attemptsLeft-1)
	for i, outcome := range retried {
		outcomes[unknown[i]] = outcome
	}
	return outcomes, err
}
