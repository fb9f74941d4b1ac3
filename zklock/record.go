package zklock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// roll is the nodes that stand for one name's entries: its lock nodes, its leases, and its gates.
type roll struct {
	name      string
	claimants []claimant
}

// claimant is one node of a roll, and what was read of it.
type claimant struct {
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
				r.claimants = append(r.claimants, claimant{node: *n, path: l.path(n), group: group})
			}
		}
	}
	add(home, lockGroup, (*node).isLock)
	add(leases, leaseGroup, (*node).isLease)
	add(gates, gateGroup, func(n *node) bool { return n.isGate() && (n.ours() || leases != nil) })
	slices.SortFunc(r.claimants, compareClaimants)
	if s.layout == nodeLayout && len(r.claimants) == 0 {
		r.claimants = []claimant{{node: node{layout: nodeLayout}, path: home.dir}}
	}
	return r
}

func compareClaimants(a, b claimant) int {
	return cmp.Or(cmp.Compare(a.group, b.group), a.compare(&b.node))
}

// describe reads the claimants' nodes, and returns the records of those that still stand.
func (s *session) describe(ctx context.Context, rolls ...roll) (records []driver.Record, err error) {
	var reads []zk.Op
	for _, r := range rolls {
		for _, m := range r.claimants {
			reads = append(reads, zk.Get(m.path))
		}
	}
	results, err := s.zk.Read(ctx, reads...)
	if err != nil {
		return nil, err
	}
	for _, r := range rolls {
		for i := range r.claimants {
			r.claimants[i].Result, results = results[0], results[1:]
		}
		records = append(records, r.records()...)
	}
	return records, nil
}

func (r roll) records() (records []driver.Record) {
	claimants := slices.DeleteFunc(r.claimants, func(m claimant) bool {
		return errors.Is(m.Err, zk.ErrNoNode) || m.layout == nodeLayout && m.Stat.Owner == 0
	})
	if slices.ContainsFunc(claimants, func(m claimant) bool { return m.worn }) {
		for i := range claimants {
			claimants[i].order = cmp.Or(claimants[i].term, claimants[i].Stat.Czxid)
		}
		slices.SortFunc(claimants, compareClaimants)
	}
	// Curator does not store a semaphore's limit.
	limit, leases := 0, 0
	for _, m := range claimants {
		if limit = max(limit, m.limit); m.group == leaseGroup {
			leases++
		}
	}
	limit = cmp.Or(limit, leases, 1)

	var claims []driver.Claim
	for i, m := range claimants {
		if i > 0 && m.ours() && m.stem == claimants[i-1].stem {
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

func (m claimant) record(name string) driver.Record {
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
