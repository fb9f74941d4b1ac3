package orders

import (
	"context"
	"testing"
)

func TestTheStoreMustAgreeWithTheAnswers(t *testing.T) {
	for _, c := range []struct {
		name                   string
		accepted, orders, left int64
		refused, right         bool
	}{
		{name: "all is well", accepted: 4, orders: 4, left: 6, right: true},
		{name: "sold out", accepted: 10, orders: 10, refused: true, right: true},
		{name: "an order is lost", accepted: 4, orders: 3, left: 6},
		{name: "a sale is lost", accepted: 4, orders: 4, left: 7},
		{name: "oversold", accepted: 11, orders: 11, left: -1},
		{name: "refused too early", accepted: 4, orders: 4, left: 6, refused: true},
	} {
		s := sale{load: load{stock: 10}.complete(), accepted: c.accepted, soldOut: c.refused, shop: &shop{
			count: func(context.Context) (int64, int64, error) { return c.orders, c.left, nil },
		}}
		if err := s.check(t.Context()); (err == nil) != c.right {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
}
