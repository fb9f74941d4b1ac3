package zklock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// roll is the nodes that stand for one name's entries: its lock nodes, its leases, and its gates.
type roll struct {
	name    string
	members []member
}

type member struct {
	node
	path  string
	group int
	zk.Result
}

// The groups of a roll, in order.
const (
	lockGroup = iota
	leaseGroup
	gateGroup
)

// newRoll takes nil for a directory that does not exist.
func (s *session) newRoll(name string, home, gates, leases *listing) roll {
	r := roll{name: name}
	add := func(l *listing, group int, wanted func(*node) bool) {
		if l == nil {
			return
		}
		for i := range l.nodes {
			if n := &l.nodes[i]; wanted(n) {
				r.members = append(r.members, member{node: *n, path: l.path(n), group: group})
			}
		}
	}
	add(home, lockGroup, (*node).isLock)
	add(leases, leaseGroup, (*node).isLease)
	add(gates, gateGroup, func(n *node) bool { return n.isGate() && (n.ours() || leases != nil) })
	slices.SortFunc(r.members, compareMembers)
	if s.layout == nodeLayout && len(r.members) == 0 {
		r.members = []member{{node: node{layout: nodeLayout}, path: home.dir}}
	}
	return r
}

func compareMembers(a, b member) int {
	return cmp.Or(cmp.Compare(a.group, b.group), a.compare(&b.node))
}

// describe reads the members' nodes, and returns the records of those that still stand.
func (s *session) describe(ctx context.Context, rolls ...roll) (records []driver.Record, err error) {
	var reads []zk.Op
	for _, r := range rolls {
		for _, m := range r.members {
			reads = append(reads, zk.Get(m.path))
		}
	}
	results, err := s.zk.Read(ctx, reads...)
	if err != nil {
		return nil, err
	}
	for _, r := range rolls {
		for i := range r.members {
			r.members[i].Result, results = results[0], results[1:]
		}
		records = append(records, r.records()...)
	}
	return records, nil
}

func (r roll) records() (records []driver.Record) {
	members := slices.DeleteFunc(r.members, func(m member) bool {
		return errors.Is(m.Err, zk.ErrNoNode) || m.layout == nodeLayout && m.Stat.Owner == 0
	})
	if slices.ContainsFunc(members, func(m member) bool { return m.worn }) {
		for i := range members {
			members[i].order = cmp.Or(members[i].term, members[i].Stat.Czxid)
		}
		slices.SortFunc(members, compareMembers)
	}
	// Curator does not store a semaphore's limit.
	limit, leases := 0, 0
	for _, m := range members {
		if limit = max(limit, m.limit); m.group == leaseGroup {
			leases++
		}
	}
	limit = cmp.Or(limit, leases, 1)

	var claims []driver.Claim
	for i, m := range members {
		if i > 0 && m.ours() && m.stem == members[i-1].stem {
			continue // a further permit of the same entry
		}
		record := m.record(r.name)
		if m.group != lockGroup && !m.ours() {
			record.Claim = driver.Claim{Mode: driver.Limited, Limit: limit, Permits: 1}
		}
		if records = append(records, record); m.group != gateGroup {
			claims = append(claims, record.Claim)
		}
	}
	for i := range driver.Holders(claims) {
		records[i].Held = true
	}
	return records
}

func (m member) record(name string) driver.Record {
	record := driver.Record{
		Name:  name,
		ID:    fmt.Sprintf("%d:%s", m.Stat.Czxid, m.path),
		Claim: m.claim(),
		Note:  driver.Note{Host: m.host, PID: m.pid, Label: asLabel(m.Data), Since: m.Stat.Created},
		Term:  cmp.Or(m.term, m.Stat.Czxid),
	}
	if m.Err == nil {
		record.Session = fmt.Sprintf("0x%x", uint64(m.Stat.Owner))
	}
	data, ours := m.ourData(m.Data)
	if ours {
		record.Note = data.Note
	}
	record.Foreign = !ours && !m.ours()
	return record
}

// ourData reports whether the node's data is JSON that Holdfast wrote.
func (n *node) ourData(raw []byte) (nodeData, bool) {
	data := parseData(raw)
	return data, data.Entry != "" || n.ours() && n.pid == 0 && data != nodeData{}
}

func (s *session) Revoke(ctx context.Context, record driver.Record) error {
	for {
		m, err := s.fetch(ctx, record)
		if err != nil {
			return translate(err)
		}
		message := []byte(revokeMessage)
		if data, ours := m.ourData(m.Data); ours { // keep the note for listings
			data.Revoked = true
			message = data.encode()
		}
		_, err = s.zk.Do(ctx, zk.Set(m.path, message, m.Stat.Version))
		if !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNoNode) {
			return translate(err)
		}
	}
}

func (s *session) Break(ctx context.Context, record driver.Record) error {
	m, err := s.fetch(ctx, record)
	if err != nil {
		return translate(err)
	}
	deletes := []zk.Op{zk.Delete(m.path, zk.AnyVersion)}
	if m.permits > 1 {
		dir, _ := splitPath(m.path)
		listings, err := s.list(ctx, dir)
		if err != nil {
			return translate(err)
		}
		for _, n := range listings[0].nodes {
			if n.stem == m.stem && n.name != m.name {
				deletes = append(deletes, zk.Delete(listings[0].path(&n), zk.AnyVersion))
			}
		}
	}
	if _, err = s.zk.Multi(ctx, deletes...); errors.Is(err, zk.ErrNoNode) {
		return driver.ErrGone
	}
	return translate(err)
}

// fetch reads a record's node, unless the path is now another's.
func (s *session) fetch(ctx context.Context, record driver.Record) (m member, err error) {
	czxid, path, ok := strings.Cut(record.ID, ":")
	if !ok {
		return m, driver.ErrGone
	}
	_, name := splitPath(path)
	m.node, _ = parseNode(name)
	m.path = path
	m.Result, err = s.zk.Do(ctx, zk.Get(path))
	if errors.Is(err, zk.ErrNoNode) || err == nil && strconv.FormatInt(m.Stat.Czxid, 10) != czxid {
		return m, driver.ErrGone
	}
	return m, err
}
