package redislock

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast-go/holdfast/internal/queued"
	"github.com/holdfast-go/holdfast/internal/queued/storetest"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

func testStore(t *testing.T) *store {
	s, err := newStore(&Options{Session: time.Minute})
	testenv.Check(t, err)
	s.client = redis.NewClient(&redis.Options{Addr: testenv.Redis(t).Addr()})
	t.Cleanup(func() { s.client.Close() })
	return s
}

func TestStore(t *testing.T) {
	t.Parallel()
	storetest.Run(t, testStore(t))
}

func TestALateCopyOfOpenDoesNotEndTheSession(t *testing.T) {
	t.Parallel()
	conn, info, err := testStore(t).Open(t.Context())
	testenv.Check(t, err)
	add := queued.Change{Op: queued.Add, Name: info.ID, ID: info.ID + ".1", Data: "x"}
	_, err = conn.Apply(t.Context(), queued.Batch{Number: 1, Changes: []queued.Change{add}})
	testenv.Check(t, err)
	_, err = conn.(*session).run(t.Context(), conn.(*session).args("open", 0))
	testenv.Check(t, err)
	testenv.Check(t, conn.Renew(t.Context()))
	_ = conn.End(t.Context())
}
