package zklock

import (
	"testing"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// holdSingle holds /products/1001 in layout=node, below the Locker.
func (s *site) holdSingle() *single {
	s.Helper()
	e, err := parseURL("zk://"+s.server.Addr()+s.root+"?layout=node", &Options{})
	s.must(err)
	session, err := e.Connect(s.Context())
	s.must(err)
	s.Cleanup(func() { _ = session.Close(s.Context()) })
	held := session.NewEntry(driver.Request{Name: "products/1001", Claim: driver.Claim{Mode: driver.Exclusive}}).(*entry)
	if granted, err := held.Join(s.Context()); !granted {
		s.Fatalf("not granted: %v", err)
	}
	return held.recipe.(*single)
}

func TestALateCopyOfAReleaseSparesTheNextHolder(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	first := s.holdSingle()
	version, err := first.markLeaving(ctx, 0)
	s.must(err)
	late := zk.Delete(first.path, version)
	s.must(first.Leave(ctx, nil))

	next, operator := s.holdSingle(), s.open("layout=node")
	for range 2 * leavingVersion {
		_, err = s.zk.Do(ctx, late)
		s.wantError(err, zk.ErrBadVersion, "")
		s.must(operator.Revoke(ctx, "products/1001", 0))
	}
	s.must(next.Leave(ctx, nil))
	s.awaitChildren("/products", 0)
}

func TestAReleaseThatABreakOvertakesSparesTheNewcomer(t *testing.T) {
	s, ctx := newSite(t), t.Context()
	broken := s.holdSingle()
	version, err := broken.inspect(ctx, s.zk.Read)
	s.must(err)
	s.do(zk.Delete(broken.path, zk.AnyVersion))
	s.create("/products/1001", "", zk.Ephemeral)

	_, err = broken.markLeaving(ctx, version)
	s.wantError(err, driver.ErrGone, "")
	s.wantError(broken.Leave(ctx, nil), driver.ErrGone, "")
	s.awaitChildren("/products", 1)
}
