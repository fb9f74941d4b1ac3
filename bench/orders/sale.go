package orders

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
)

// stuckBuyers is how many more connections ask for the product that is locked from outside.
const stuckBuyers = 32

// sale is a load on a shop, over all its runs.
type sale struct {
	load      *load
	shop      *shop
	zooKeeper string
	runs      int
	accepted  int64
	soldOut   bool
}

func (s *sale) run(ctx context.Context, plan trial.Plan) (trial.Sample, error) {
	s.runs++
	count := s.load.connections
	if s.load.stuck {
		count += stuckBuyers
	}
	buyers := make([]*buyer, count)
	var steps []trial.Step
	for i := range buyers {
		b, err := dialBuyer(ctx, s.load, s.shop.servers[i%len(s.shop.servers)].Addr(), fmt.Sprintf("%d-%d-", s.runs, i))
		if err != nil {
			return trial.Sample{}, err
		}
		defer b.conn.Close()
		buyers[i], steps = b, append(steps, b.buy)
	}
	unlock, err := s.lockFromOutside(ctx, buyers[s.load.connections:])
	if err != nil {
		return trial.Sample{}, err
	}
	var profiles errgroup.Group
	if plan.Profile != "" {
		s.shop.profile(ctx, plan, &profiles)
	}
	sample, err := trial.Drive(ctx, plan, steps[:s.load.connections])
	if err := errors.Join(err, unlock(), profiles.Wait()); err != nil {
		return trial.Sample{}, err
	}
	for _, b := range buyers {
		s.accepted += b.accepted
		s.soldOut = s.soldOut || b.refused > 0
	}
	sample.PeakMemory = s.shop.peakMemory()
	return sample, s.check(ctx)
}

// check compares the buyers' answers with the store.
func (s *sale) check(ctx context.Context) error {
	if s.shop.count == nil {
		return nil
	}
	orders, left, err := s.shop.count(ctx)
	orders -= s.load.stored
	sold := int64(len(s.load.skus))*s.load.stock - left
	if err == nil && (orders != s.accepted || sold != s.accepted*int64(s.load.lines) || left < 0 || s.soldOut && left > 0) {
		return fmt.Errorf("wrong result: %d orders of %d units were accepted, but %d are stored, with %d units sold and %d left",
			s.accepted, s.load.lines, orders, sold, left)
	}
	return err
}

// lockFromOutside holds the last product's lock, as another program would, and has each buyer ask
// for that product. unlock waits for their answers.
func (s *sale) lockFromOutside(ctx context.Context, buyers []*buyer) (unlock func() error, err error) {
	if len(buyers) == 0 {
		return func() error { return nil }, nil
	}
	conn, err := rig.DialZooKeeper(s.zooKeeper)
	if err != nil {
		return nil, err
	}
	sku := s.load.skus[s.load.products]
	if err := zk.NewLock(conn, lockParent+"/"+sku, rig.Everybody).Lock(); err != nil {
		conn.Close()
		return nil, err
	}
	answers := make(chan error, len(buyers))
	for _, b := range buyers {
		b.choose = func() string { return sku }
		go func() { answers <- b.buy(ctx) }()
	}
	return func() (err error) {
		if len(answers) > 0 {
			err = errors.New("wrong result: an order was answered while another program held its product's lock")
		}
		conn.Close()
		for range buyers {
			select {
			case answer := <-answers:
				err = errors.Join(err, answer)
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return err
	}, nil
}
