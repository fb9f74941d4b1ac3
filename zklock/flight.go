package zklock

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// A job whose parents come and go under it is sent alone after a few failures, and then given up.
const (
	failuresTogether = 3
	maxFailures      = 10
)

// multi is the writes of several jobs in one transaction: one entry in the servers' logs.
type multi struct {
	parts []part
	ops   []zk.Op
	size  int
	dirs  map[string]bool // in which it creates nodes; false if only for shared jobs
	call  *zk.Call
}

// part is a job's place among a multi's operations: its deletes, its parents, and then its creates.
type part struct {
	*job
	parents []string
	end     int
}

// admits reports whether the job may join the multi. A term is a zxid, so entries that exclude
// each other must not be created together.
func (m *multi) admits(j *job, size int) bool {
	exclusive, used := m.dirs[j.dir]
	clash := len(j.creates) > 0 && used && (exclusive || !j.shared)
	return !clash && !j.alone && !m.parts[0].alone && m.size+size <= zk.BatchSize
}

// fly sends the jobs' writes, with their listings right behind, and returns those that must go again.
func (b *batcher) fly(jobs []*job) (again []*job) {
	multis := b.pack(jobs, b.missingParents(jobs))
	reads, index := listingsFor(jobs)
	calls := make([]*zk.Call, len(multis), len(multis)+1)
	for i, m := range multis {
		m.call = zk.NewCall(m.ops...)
		calls[i] = m.call
	}
	readCalls := zk.Split(reads)
	b.zk.Send(append(calls, readCalls...)...)

	// A call ends with its connection, so these waits need no limit of their own.
	var listers []*job
	for _, j := range jobs {
		if len(j.deletes)+len(j.creates) == 0 {
			listers = append(listers, j)
		}
	}
	for _, m := range multis {
		results, err := m.call.Wait(context.Background())
		if failed := zk.FirstFailure(results); failed >= 0 {
			again = append(again, b.refused(m, failed, results[failed].Err)...)
			continue
		}
		for _, p := range m.parts {
			if p.err = err; err == nil {
				b.succeeded(p, results[p.end-len(p.creates):p.end])
			}
			if err == nil && len(p.list) > 0 && p.listings == nil {
				listers = append(listers, p.job)
			} else {
				close(p.done)
			}
		}
	}
	results, err := zk.Gather(context.Background(), readCalls)
	if len(reads) > 0 {
		b.crowded.Store(len(reads) >= crowd)
	}
	lookouts, listers := stillLooking(listers, index, results)
	deliver(listers, index, results, err)
	return append(again, lookouts...)
}

// listingsFor returns a read of each directory that the jobs need listed, and where each read is.
func listingsFor(jobs []*job) (reads []zk.Op, index map[string]int) {
	index = make(map[string]int, len(jobs))
	for _, j := range jobs {
		for _, dir := range j.list {
			if _, listed := index[dir]; !listed && !j.knowsListing() {
				index[dir] = len(index)
			}
		}
	}
	reads = make([]zk.Op, len(index))
	for dir, i := range index {
		reads[i] = zk.Children(dir)
	}
	return reads, index
}

// knowsListing reports whether the job's node is sure to be first in the one directory it lists.
func (j *job) knowsListing() bool { return j.fresh && len(j.list) == 1 }

func (b *batcher) pack(jobs []*job, missing map[string]bool) (multis []*multi) {
	var m *multi
	for i, j := range jobs {
		if len(j.deletes)+len(j.creates) == 0 {
			continue
		}
		p := part{job: j, parents: takeParents(j.dir, missing)}
		j.fresh = len(p.parents) > 0
		size := 0
		for _, ops := range [][]zk.Op{j.deletes, j.creates} {
			for _, op := range ops {
				size += op.Size()
			}
		}
		size += len(p.parents) * zk.Delete(j.dir, 0).Size()
		if m == nil || !m.admits(j, size) {
			m = &multi{dirs: map[string]bool{}}
			if rest := len(jobs) - i; multis == nil { // the first usually takes them all
				m.ops, m.parts = make([]zk.Op, 0, rest), make([]part, 0, rest)
			}
			multis = append(multis, m)
		}
		m.ops = append(m.ops, j.deletes...)
		for _, parent := range p.parents {
			m.ops = append(m.ops, zk.Create(parent, nil, b.ensemble.parentMode(parent), b.ensemble.acl))
		}
		if m.ops = append(m.ops, j.creates...); len(j.creates) > 0 {
			m.dirs[j.dir] = !j.shared
		}
		p.end = len(m.ops)
		m.parts, m.size = append(m.parts, p), m.size+size
	}
	return multis
}

func (b *batcher) succeeded(p part, created []zk.Result) {
	p.created, p.litter = created, b.ensemble.surplus(p.parents)
	if p.knowsListing() {
		_, name := splitPath(created[0].Path)
		p.listings = []*listing{newListing(p.dir, zk.Result{Children: []string{name}})}
	}
}

// refused deals with a multi in which one operation failed, so that none took effect. The server
// names only the first failure, so the other jobs go alone rather than fail one by one.
func (b *batcher) refused(m *multi, failed int, err error) (again []*job) {
	culprit := m.parts[0]
	for i := 1; culprit.end <= failed; i++ {
		culprit = m.parts[i]
	}
	creates := culprit.end - len(culprit.creates)
	parents := creates - len(culprit.parents)
	// The server checks permission first, so a guess can be wrong whatever the error is.
	wrongParents := failed >= parents && errors.Is(err, zk.ErrNoNode) ||
		failed >= parents && failed < creates && (b.guessed || errors.Is(err, zk.ErrNodeExists))
	if wrongParents {
		b.probe, b.streak = true, 0
	}

	for _, p := range m.parts {
		p.failures++
		switch {
		case !wrongParents && len(m.parts) == 1:
			p.err = fmt.Errorf("%w: %s", err, m.ops[failed].Path())
		case p.failures >= maxFailures:
			p.err = fmt.Errorf("%w: the parents of %s keep changing", driver.ErrUnavailable, m.ops[failed].Path())
		default:
			p.alone = p.alone || !wrongParents || p.failures >= failuresTogether
			again = append(again, p.job)
			continue
		}
		close(p.done)
	}
	return again
}

// deliver finishes jobs with their listings. Each directory is parsed once, however many want it.
func deliver(jobs []*job, index map[string]int, results []zk.Result, err error) {
	parsed := make([]*listing, len(results))
	for _, j := range jobs {
		j.listErr = err
		for _, dir := range j.list {
			if j.listErr != nil {
				break
			}
			i := index[dir]
			if parsed[i] == nil {
				parsed[i] = newListing(dir, results[i])
			}
			j.listings, j.listErr = append(j.listings, parsed[i]), parsed[i].err
		}
		if j.listErr != nil {
			j.listings = nil
		}
		close(j.done)
	}
}
