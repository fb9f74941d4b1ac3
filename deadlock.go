package holdfast

import (
	"context"
	"slices"
	"strings"
)

// heldKey finds in a context the live grant that it stems from.
type heldKey struct {
	locker *Locker
	name   string
}

// heldContext knows which locks its owner holds, so that asking for one again is not a hang.
type heldContext struct {
	context.Context
	grants []*grant // sorted by name
}

func holding(ctx context.Context, grants ...*grant) context.Context {
	return &heldContext{ctx, grants}
}

func (c *heldContext) Value(key any) any {
	if key, ok := key.(heldKey); ok {
		i, found := slices.BinarySearchFunc(c.grants, key.name, func(g *grant, name string) int {
			return strings.Compare(g.turn.line.name, name)
		})
		if found && c.grants[i].locker() == key.locker && c.grants[i].live() {
			return c.grants[i]
		}
	}
	return c.Context.Value(key)
}
