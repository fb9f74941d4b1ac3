package driver_test

import (
	"errors"
	"testing"

	"github.com/holdfast-go/holdfast/driver"
)

var (
	writer = driver.Claim{Mode: driver.Exclusive}
	reader = driver.Claim{Mode: driver.Shared}
)

func permits(n, limit int) driver.Claim {
	return driver.Claim{Mode: driver.Limited, Limit: limit, Permits: n}
}

func TestHoldersAreAPrefixThatNobodyOvertakes(t *testing.T) {
	for _, c := range []struct {
		queue []driver.Claim
		want  int
	}{
		{nil, 0},
		{[]driver.Claim{writer, writer}, 1},
		{[]driver.Claim{writer, reader}, 1},
		{[]driver.Claim{reader, reader, writer, reader}, 2},
		{[]driver.Claim{permits(1, 3), permits(2, 3), permits(1, 3)}, 2},
		{[]driver.Claim{permits(2, 3), permits(2, 3), permits(1, 3)}, 1},
		{[]driver.Claim{permits(1, 3), reader}, 1},
	} {
		if got := driver.Holders(c.queue); got != c.want {
			t.Errorf("%v: got %d, want %d", c.queue, got, c.want)
		}
	}
}

func TestOnlyLikeClaimsFit(t *testing.T) {
	if err := errors.Join(reader.Fits(writer), permits(1, 3).Fits(permits(2, 3))); err != nil {
		t.Error(err)
	}
	for _, err := range []error{writer.Fits(permits(1, 1)), permits(1, 2).Fits(permits(1, 3))} {
		if !errors.Is(err, driver.ErrMismatch) {
			t.Errorf("got %v, want a mismatch", err)
		}
	}
}
