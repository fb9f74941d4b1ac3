package redislock

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast-go/holdfast/internal/queued/storetest"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

func TestStore(t *testing.T) {
	t.Parallel()
	s, err := newStore(&Options{Session: time.Minute})
	testenv.Check(t, err)
	s.client = redis.NewClient(&redis.Options{Addr: testenv.Redis(t).Addr()})
	defer s.client.Close()
	storetest.Run(t, s)
}
