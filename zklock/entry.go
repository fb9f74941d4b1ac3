package zklock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// recipe is how an entry comes to hold. Its methods start with the entry's nodes known.
type recipe interface {
	join(ctx context.Context) (granted bool, err error)
	wait(ctx context.Context) error
	// candidates returns the paths at which the entry may have nodes.
	candidates(ctx context.Context) ([]string, error)
}

// entry owns some ephemeral nodes, and keeps track of them through lost replies and cancelled
// calls. Each of its writes replaces all of them, so after a doubtful one it only has to look.
type entry struct {
	session *session
	request driver.Request
	path    string
	id      string
	recipe  recipe

	reserved int
	nodes    []owned
	flying   *job       // a write whose outcome has not been taken yet
	doubtful bool       // a reply was lost, so nodes may be wrong
	listings []*listing // those that came behind the last write, until they are used
	litter   []string   // parents to remove on leaving
	term     int64

	waited, revoked, told bool
}

// owned is a node that an entry made.
type owned struct {
	path    string
	czxid   int64
	version int32 // of the data that the entry last wrote
}

func (e *entry) Term() int64 { return e.term }

func (e *entry) Join(ctx context.Context) (granted bool, err error) {
	if err = e.prepare(); err == nil {
		err = e.settle(ctx)
	}
	if err == nil {
		granted, err = e.recipe.join(ctx)
	}
	if granted {
		e.term = e.nodes[0].czxid
	}
	return granted, translate(err)
}

func (e *entry) Wait(ctx context.Context) error {
	err := e.settle(ctx)
	if err == nil && e.term == 0 {
		if err = e.recipe.wait(ctx); err == nil {
			e.term = e.nodes[0].czxid
		}
	}
	return translate(err)
}

func (e *entry) Leave(ctx context.Context, next driver.Entry) error {
	if err := e.settle(ctx); err != nil {
		return translate(err)
	}
	successor, _ := next.(*entry)
	gone, err := e.remove(ctx, successor)
	if err != nil {
		return translate(err)
	}
	e.session.reserved.Add(int64(-e.reserved))
	e.reserved = 0
	if successor != nil {
		successor.litter = append(e.litter, successor.litter...)
	} else {
		e.session.batcher.sweep(e.litter)
	}
	e.litter = nil
	if gone {
		return driver.ErrGone
	}
	return nil
}

// prepare checks the request, and takes room in the session for its nodes.
func (e *entry) prepare() error {
	if e.reserved != 0 {
		return nil
	}
	if err := e.session.layout.allows(e.request.Mode); err != nil {
		return err
	}
	const longestName = 80 // without the host's
	size := len(e.path) + longestName
	if e.session.labelOnly {
		size += len(e.tags().String())
	}
	size *= max(e.request.Permits, 1)
	err := e.session.reserve(size)
	if err == nil {
		e.reserved = size
	}
	return err
}

// remove deletes the entry's nodes, and reports whether any had gone already. The same write adds
// the successor to the queue, if that can be done.
func (e *entry) remove(ctx context.Context, successor *entry) (gone bool, err error) {
	if e.session.layout.anonymous() && len(e.nodes) > 0 {
		if err := e.identify(ctx, e.paths()); err != nil {
			return false, err
		}
		gone = len(e.nodes) == 0
	}
	for len(e.nodes) > 0 {
		j := &job{}
		if successor != nil && successor.reserved == 0 {
			if q, ok := successor.recipe.(*queue); ok && successor.prepare() == nil {
				j = q.joining()
			}
		}
		switch err := e.replace(ctx, j); {
		case errors.Is(err, driver.ErrGone):
			gone = true
			if err := e.identify(ctx, e.paths()); err != nil {
				return gone, err
			}
		case err != nil && (j.owner == nil || e.flying != nil || e.doubtful):
			return gone, err
		} // any other refusal may be the successor's fault, so go again without it
		successor = nil
	}
	return gone, nil
}

// replace deletes the entry's nodes and does the job, all or nothing.
func (e *entry) replace(ctx context.Context, j *job) error {
	if err := e.session.zk.Ready(ctx); err != nil {
		j.owner = nil
		return err
	}
	if j.deletes == nil {
		for _, n := range e.nodes {
			j.deletes = append(j.deletes, zk.Delete(n.path, zk.AnyVersion))
		}
	}
	e.flying, e.listings = j, nil
	if j.owner != nil {
		j.owner.flying = j
	}
	e.session.batcher.submit(j)
	if err := e.land(ctx); err != nil {
		return err
	}
	if errors.Is(j.err, zk.ErrNoNode) {
		return driver.ErrGone
	}
	return j.err
}

// land takes the outcome of the write in flight. It fails only if ctx ends first.
func (e *entry) land(ctx context.Context) error {
	j := e.flying
	if err := j.wait(ctx); err != nil {
		return err
	}
	e.flying, e.doubtful = nil, errors.Is(j.err, zk.ErrConnection)
	if j.err != nil {
		return nil
	}
	e.nodes = nil
	if j.owner == e {
		for _, created := range j.created {
			e.nodes = append(e.nodes, owned{path: created.Path, czxid: created.Stat.Czxid})
		}
		e.listings, e.litter = j.listings, append(e.litter, j.litter...)
	}
	return nil
}

// settle makes e.nodes true.
func (e *entry) settle(ctx context.Context) error {
	if e.flying != nil {
		if err := e.land(ctx); err != nil {
			return err
		}
	}
	if !e.doubtful {
		return nil
	}
	paths, err := e.recipe.candidates(ctx)
	if err == nil {
		err = e.identify(ctx, paths)
	}
	e.doubtful = err != nil
	return err
}

// identify sets e.nodes to those of the paths that are the entry's.
func (e *entry) identify(ctx context.Context, paths []string) error {
	results, err := e.session.zk.Read(ctx, gets(paths)...)
	if err != nil {
		return err
	}
	var found []owned
	for i, result := range results {
		known := slices.IndexFunc(e.nodes, func(n owned) bool { return n.path == paths[i] && n.czxid == result.Stat.Czxid })
		switch {
		case known >= 0:
			found = append(found, e.nodes[known])
		case result.Stat.Owner == e.session.zk.ID() && (!e.session.layout.anonymous() || parseData(result.Data).Entry == e.id):
			found = append(found, owned{path: paths[i], czxid: result.Stat.Czxid})
		}
	}
	e.nodes = found
	return nil
}

// search returns the children of dirs that, by their names, may be the entry's.
func (e *entry) search(ctx context.Context, dirs ...string) (paths []string, err error) {
	listings, err := e.session.list(ctx, dirs...)
	for _, l := range listings {
		for i := range l.nodes {
			if n := &l.nodes[i]; strings.HasPrefix(n.name, e.stem()) {
				paths = append(paths, l.path(n))
			}
		}
	}
	slices.Sort(paths)
	return paths, err
}

// look returns listings no older than the entry's last write.
func (e *entry) look(ctx context.Context, dirs ...string) ([]*listing, error) {
	listings := e.listings
	if e.listings = nil; len(listings) >= len(dirs) {
		return listings, nil
	}
	return e.session.list(ctx, dirs...)
}

func (e *entry) paths() []string {
	paths := make([]string, len(e.nodes))
	for i, n := range e.nodes {
		paths[i] = n.path
	}
	return paths
}

func (e *entry) stem() string {
	if e.session.layout.anonymous() {
		return ""
	}
	return e.session.layout.stem(e.id)
}

func (e *entry) tags() tags {
	t := tags{limit: e.request.Limit, permits: e.request.Permits}
	if e.session.labelOnly {
		t.pid, t.host = e.request.Note.PID, e.request.Note.Host
	}
	return t
}

func gets(paths []string) []zk.Op {
	reads := make([]zk.Op, len(paths))
	for i, path := range paths {
		reads[i] = zk.Get(path)
	}
	return reads
}
