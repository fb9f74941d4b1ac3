package batch

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestLocksAreKeptOnlyIfTheLockerHasRoomForMostOfThem(t *testing.T) {
	for products, want := range map[int]outlook{100: frequent, reuseWindow: frequent, 2 * reuseWindow: occasional, 10 * reuseWindow: rare} {
		r, random := newReuse(), rand.New(rand.NewPCG(1, 2))
		for batch := range 1000 {
			names := make([]string, 128)
			for i := range names {
				names[i] = fmt.Sprint(random.IntN(products))
			}
			if got := r.judge(names); got != want && batch >= 500 {
				t.Fatalf("with %d products, batch %d has outlook %d, not %d", products, batch, got, want)
			}
		}
	}
}
