package zklock

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// owned is a node that an entry made. The entry keeps track of its nodes through lost replies and
// cancelled calls: each of its writes replaces all of them, so after a doubtful one it only has to look.
type owned struct {
	path    string
	czxid   int64
	version int32 // of the data that the entry last wrote
}

// replace deletes the entry's nodes and does the job, all or nothing.
func (e *entry) replace(ctx context.Context, j *job) error {
	if err := e.session.zk.Ready(ctx); err != nil {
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
	e.haunted = e.haunted || e.doubtful && j.owner == e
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
	if e.doubtful = err != nil; err == nil && len(e.nodes) == 0 {
		e.bury()
	}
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
