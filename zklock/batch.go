package zklock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/zklock/internal/zk"
)

const (
	// maxBatch bounds the requests in one batch, so that a heartbeat never queues behind much.
	maxBatch = 1000
	// A request whose parents come and go under it is sent alone after a few failures, and then given up.
	failuresTogether = 3
	maxFailures      = 10
)

// request is one entry's write, which is atomic, and the listings to read behind it. Either may be empty.
type request struct {
	owner            *entry // of the nodes that it creates
	dir              string // their parent, which is made if it is missing
	deletes, creates []zk.Op
	checks           []zk.Op // conditions on what it has created
	shared           bool    // its creates may share a zxid with other such creates in dir
	list             []string
	poll             *poll // if set, the one listing is read until it is worth having

	// The sender's own.
	failures int
	alone    bool // it shares a multi with no other request
	fresh    bool // its write makes dir

	// The outcome. A goroutine that waits for it has made done, which is then closed. An entry that
	// sent the write with no goroutine is the starter, and hears through session.conclude.
	done     chan struct{}
	starter  *entry
	err      error // of the write
	created  []zk.Result
	parents  []string   // that it made, and should remove again
	listings []*listing // nil if listErr is not
	listErr  error
}

func (r *request) writes() bool { return len(r.deletes)+len(r.creates) > 0 }

// knowsListing reports whether the request's node is sure to be first in the one directory it lists.
func (r *request) knowsListing() bool { return r.fresh && len(r.list) == 1 }

// sender turns a batch of requests into few calls: multis, with one read of the listings behind
// them. It never connects: that is up to the entries, so that a session which nobody wants runs out.
type sender struct {
	session  *session
	parents  parentGuess
	finished []*request  // those with a starter
	crowded  atomic.Bool // the last batch listed many directories
}

// send returns the requests that must go again.
func (s *sender) send(requests []*request) (again []*request) {
	client := s.session.zk
	multis := s.pack(requests, s.parents.missing(client, requests))
	reads, index := listingsFor(requests)
	readCalls := zk.Split(reads)
	calls := make([]*zk.Call, len(multis), len(multis)+len(readCalls))
	for i, m := range multis {
		m.call = zk.NewCall(m.ops...)
		calls[i] = m.call
	}
	client.Send(append(calls, readCalls...)...)

	// A call ends with its connection, so these waits need no limit of their own.
	listers := slices.DeleteFunc(requests, (*request).writes)
	for _, m := range multis {
		results, err := m.call.Wait(context.Background())
		if failed := zk.FirstFailure(results); failed >= 0 {
			again = append(again, s.refused(m, failed, results[failed].Err)...)
			continue
		}
		for _, p := range m.parts {
			p.err = err
			if err == nil {
				s.succeeded(p, results[p.creates:p.checks])
			}
			if err == nil && len(p.list) > 0 && p.listings == nil {
				listers = append(listers, p.request)
			} else {
				s.finish(p.request)
			}
		}
	}
	results, err := zk.Gather(context.Background(), readCalls)
	if len(reads) > 0 {
		s.crowded.Store(len(reads) >= crowd)
	}
	s.deliver(s.pollAgain(listers, index, results), index, results, err)
	s.session.conclude(s.finished)
	s.finished = nil
	return again
}

func (s *sender) finish(r *request) {
	if r.starter != nil {
		s.finished = append(s.finished, r)
	} else if r.done != nil {
		close(r.done)
	}
}

// listingsFor returns a read of each directory that the requests need listed, and where each read is.
func listingsFor(requests []*request) (reads []zk.Op, index map[string]int) {
	index = make(map[string]int, len(requests))
	for _, r := range requests {
		for _, dir := range r.list {
			if _, listed := index[dir]; !listed && !r.knowsListing() {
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

func (s *sender) succeeded(p part, created []zk.Result) {
	p.created, p.request.parents = created, s.session.surplus(p.made, p.owner != nil && p.owner.request.Rare)
	if p.knowsListing() {
		_, name := splitPath(created[0].Path)
		p.listings = []*listing{newListing(p.dir, zk.Result{Children: []string{name}})}
	}
}

// refused deals with a multi in which one operation failed, so that none took effect. The server
// names only the first failure, so the other requests go alone rather than fail one by one.
func (s *sender) refused(m *multi, failed int, err error) (again []*request) {
	culprit := m.parts[slices.IndexFunc(m.parts, func(p part) bool { return failed < p.end })]
	// The server checks permission first, so a guess can be wrong whatever the error is.
	wrongParents := failed >= culprit.parents && failed < culprit.checks && errors.Is(err, zk.ErrNoNode) ||
		failed >= culprit.parents && failed < culprit.creates && (s.parents.guessed || errors.Is(err, zk.ErrNodeExists))
	if wrongParents {
		s.parents = parentGuess{look: true, guessed: s.parents.guessed}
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
			again = append(again, p.request)
			continue
		}
		s.finish(p.request)
	}
	return again
}

// deliver finishes requests with their listings. Each directory is parsed once, however many want it.
func (s *sender) deliver(requests []*request, index map[string]int, results []zk.Result, err error) {
	parsed := make([]*listing, len(results))
	for _, r := range requests {
		r.listErr = err
		for _, dir := range r.list {
			if r.listErr != nil {
				break
			}
			i := index[dir]
			if parsed[i] == nil {
				parsed[i] = newListing(dir, results[i])
			}
			r.listings, r.listErr = append(r.listings, parsed[i]), parsed[i].err
		}
		if r.listErr != nil {
			r.listings = nil
		}
		s.finish(r)
	}
}
