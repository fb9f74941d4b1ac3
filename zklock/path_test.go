package zklock

import (
	"strings"
	"testing"

	"github.com/holdfast-go/holdfast"
	"pgregory.net/rapid"
)

var awkwardSegments = []string{
	".", "..", "zookeeper", "locks", "leases", "%", "%%", "%%.%%", "%2E", "🔒", "\x00", "\n", "\u0085", "\ue000", "\ufffd",
	"lock0000000000", "lock-0000000000", "lock-2147483648", "x-latch-0000000000", "__READ__0000000000", "a__rlock__0000000000",
	"lease-0000000000", "order-0000000000", "_c_10ccfa57-0000-0000-0000-000000000000-1of2-lock-0000000000",
}

func TestOrdinaryNamesAreTheirOwnPaths(t *testing.T) {
	for _, name := range []string{
		"products/1001", "locks", "app/locks", "app/locks/job", "app/leases", "app/zookeeper", "商品/甲", "a b", "50%", "A%2FB",
		"4006381333931", "order-0000000017", "v1.2/...", "lock", "lock-7", "deadlock1234567890",
	} {
		if path := new(ensemble).path(name); path != "/"+name {
			t.Errorf("%q has the path %q", name, path)
		}
	}
}

func TestEscapingIsInjectiveAndNeverMakesALockNode(t *testing.T) {
	piece := rapid.OneOf(rapid.SampledFrom(awkwardSegments), rapid.StringN(1, 4, -1))
	rapid.Check(t, func(t *rapid.T) {
		segment := strings.ReplaceAll(strings.Join(rapid.SliceOfN(piece, 1, 3).Draw(t, "pieces"), ""), "/", "-")
		top := rapid.Bool().Draw(t, "top")
		// Escaping twice tries the names that could collide with an escaped one.
		for range 2 {
			child := escape(segment, top)
			if _, isLockNode := parseNode(child); isLockNode || !validSegment(child, top) || strings.Contains(child, "/") {
				t.Fatalf("%q became %q", segment, child)
			}
			if back := unescape(child, top); back != segment {
				t.Fatalf("%q became %q, and then %q", segment, child, back)
			}
			segment = child
		}
	})
}

func TestAwkwardNamesAreHeldTogetherAndListed(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	locker := s.open("")
	held := map[string]bool{}
	hold := func(name string, options ...holdfast.Option) {
		_, err := locker.TryAcquire(t.Context(), name, options...)
		s.must(err)
		held[name] = true
	}
	for _, segment := range awkwardSegments {
		hold(segment)
		hold("lock/" + segment)
		hold("semaphore/" + segment)
		hold("semaphore/leases/" + segment)
	}
	hold("lock")
	hold("semaphore", holdfast.Limit(1))
	hold(strings.Repeat("\x01/", 255) + "ab")

	entries, err := locker.List(t.Context(), "")
	s.must(err)
	for _, entry := range entries {
		if !held[entry.Name] || !entry.Held {
			t.Errorf("unexpected entry %+v", entry)
		}
		delete(held, entry.Name)
	}
	if len(held) > 0 {
		t.Errorf("not listed: %v", held)
	}
}

func TestASemaphoresWaitersAndALockInItsDirectoryIgnoreEachOther(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	locker := s.open("")
	lock, permit := s.hold(locker, "a/locks"), s.hold(locker, "a", holdfast.Limit(1))
	waiter := s.queueUp(locker, "a", holdfast.Limit(1))
	s.awaitChildren("/a/locks", 2)
	s.must(lock.Release(t.Context()))
	s.hold(locker, "a/locks")
	s.must(permit.Release(t.Context()))
	permit = waiter()

	waiter = s.queueUp(locker, "a", holdfast.Limit(1))
	s.awaitChildren("/a/locks", 2)
	s.must(permit.Release(t.Context()))
	waiter()
}
