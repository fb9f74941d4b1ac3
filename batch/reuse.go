package batch

import "hash/maphash"

const (
	// reuseWindow is about as many locks as a Locker keeps.
	reuseWindow = 10_240
	// keptOnTrust is how many names are kept before any has to come again. A bulk change has more.
	keptOnTrust = 512
)

// reuse tells whether requests come back to the same locks. If they do not, as in an import, to keep
// each would only cost the back end a watch, and push out those that are used again.
type reuse struct {
	seed maphash.Seed
	// These give, by its hash, each name's place in the order of their coming. older is nil until latest has been full.
	latest, older map[uint64]int
}

func newReuse() *reuse { return &reuse{seed: maphash.MakeSeed(), latest: map[uint64]int{}} }

// outlook is how likely a batch's locks are to be named again.
type outlook uint8

const (
	rare outlook = iota
	occasional
	frequent // worth keeping
)

// judge notes a batch's locks, and goes by how many of them came lately.
func (r *reuse) judge(names []string) outlook {
	if len(r.latest) > reuseWindow {
		r.latest, r.older = map[uint64]int{}, r.latest
	}
	seen := 0
	for _, name := range names {
		hash := maphash.String(r.seed, name)
		if _, ok := r.latest[hash]; ok {
			seen++
			continue
		}
		// Each name in latest has pushed one of the older out of the Locker.
		if place, ok := r.older[hash]; ok && place >= len(r.latest) {
			seen++
		}
		r.latest[hash] = len(r.latest)
	}
	switch trusted := r.older == nil && len(r.latest) <= keptOnTrust; {
	case trusted, 4*seen >= 3*len(names): // a lock kept in vain costs about three times one only taken and released
		return frequent
	case 4*seen >= len(names):
		return occasional
	}
	return rare
}
