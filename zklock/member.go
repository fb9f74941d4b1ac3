package zklock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// readyNode is the child of a double barrier that says it has opened. Every other child is a member.
const readyNode = "ready"

// round is what has been read of a double barrier.
//
// A round is open only while a member older than "ready" is left. Curator goes by "ready" alone,
// so after its members have all died it lets the next one through without waiting.
type round struct {
	members []string         // sorted
	joined  map[string]int64 // the zxid that created each member, while there is a "ready"
	opened  int64            // the zxid that last wrote "ready"; 0 if there is none
	version int32            // of "ready"
}

func (r *round) read(ctx context.Context, client *zk.Session, path string) error {
	results, err := client.Read(ctx, zk.Children(path), zk.Get(path+"/"+readyNode))
	for _, result := range results {
		if result.Err != nil && !errors.Is(result.Err, zk.ErrNoNode) {
			return result.Err
		}
	}
	if err != nil {
		return err
	}
	r.members = slices.DeleteFunc(results[0].Children, func(name string) bool { return name == readyNode })
	slices.Sort(r.members)
	if r.opened, r.version = results[1].Stat.Mzxid, results[1].Stat.Version; r.opened == 0 {
		return nil
	}

	var unknown []string
	for _, name := range r.members {
		if r.joined[name] == 0 {
			unknown = append(unknown, path+"/"+name)
		}
	}
	if results, err = client.Read(ctx, gets(unknown)...); r.joined == nil {
		r.joined = map[string]int64{}
	}
	for i, result := range results {
		_, name := splitPath(unknown[i])
		r.joined[name] = result.Stat.Czxid
	}
	return err
}

// founders returns the members that opened the round and are still there.
func (r *round) founders() []string {
	return slices.DeleteFunc(slices.Clone(r.members), func(name string) bool { return r.joined[name] == 0 || r.joined[name] > r.opened })
}

func (r *round) close(ctx context.Context, client *zk.Session, path string) error {
	if r.opened == 0 {
		return nil
	}
	if _, err := client.Do(ctx, zk.Delete(path+"/"+readyNode, r.version)); !collided(err) {
		return err
	}
	return nil
}

// entrant is the recipe for entering a double barrier. The request's limit is the number of members.
// It holds once the barrier has opened, so a member has the cleanup, the loss signal and the second
// try after an expiry that a lock has.
type entrant struct {
	*entry
	round round
}

// name is a bare UUID, as Curator's members have.
func (m *entrant) name() string { return strings.Trim(strings.TrimPrefix(m.stem(), "_c_"), "-") }

func (m *entrant) candidates(context.Context) ([]string, error) {
	return []string{m.path + "/" + m.name()}, nil
}

func (m *entrant) join(ctx context.Context) (bool, error) {
	if len(m.nodes) == 0 {
		create := zk.Create(m.path+"/"+m.name(), m.data(m.request.Note), zk.Ephemeral, m.session.acl)
		if err := m.replace(ctx, &job{owner: m.entry, dir: m.path, creates: []zk.Op{create}}); err != nil {
			return false, err
		}
	}
	return m.open(ctx)
}

func (m *entrant) wait(ctx context.Context) error {
	return watchUntil(ctx, m.session.zk, func(read reader) (bool, error) {
		watched := []zk.Op{zk.Exists(m.path + "/" + readyNode), zk.Get(m.nodes[0].path)}
		if m.round.opened != 0 { // Curator's members would not write a stale "ready" again, so count them
			watched = append(watched, zk.Children(m.path))
		}
		if _, err := read(ctx, watched...); err != nil {
			return false, err
		}
		return m.open(ctx)
	})
}

// open reports whether the round is open, and opens it if there are enough members.
func (m *entrant) open(ctx context.Context) (bool, error) {
	for r := &m.round; ; {
		if err := r.read(ctx, m.session.zk, m.path); err != nil {
			return false, err
		}
		if _, present := slices.BinarySearch(r.members, m.name()); !present {
			return false, driver.ErrGone
		}
		if open := len(r.founders()) > 0; open || len(r.members) < m.request.Limit {
			return open, nil
		}
		write := zk.Create(m.path+"/"+readyNode, nil, zk.Persistent, m.session.acl)
		if r.opened != 0 {
			write = zk.Set(write.Path(), nil, r.version)
		}
		if _, err := m.session.zk.Do(ctx, write); !collided(err) {
			return err == nil, err
		}
	}
}
