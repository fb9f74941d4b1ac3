package mysqllock

import (
	"fmt"

	"github.com/holdfast-go/holdfast/internal/queued"
	"github.com/holdfast-go/holdfast/internal/sqlqueue"
)

var opLetters = map[queued.Op]byte{queued.Add: 'a', queued.Remove: 'd', queued.Update: 'u', queued.Revoke: 'r'}

// applyCall returns the statement for a batch. MySQL has no arrays, so the lists are packed into
// fields of fixed width. They go as hexadecimal literals, which no character set or SQL mode can
// misread; with placeholders, the caller's client might spend a second flight on preparing.
func applyCall(batch sqlqueue.Batch) string {
	var changes, heads []byte
	for _, c := range batch.Changes {
		changes = fmt.Appendf(changes, "%c%019d%019d", opLetters[c.Op], c.Session, c.Number)
		if c.Op != queued.Remove {
			changes = fmt.Appendf(changes, "%03d%03d%05d%s%s", c.Stripe, len(c.Name), len(c.Data), c.Name, c.Data)
		}
	}
	for _, r := range batch.Reads {
		heads = fmt.Appendf(heads, "%010d%03d%s", r.Limit, len(r.Name), r.Name)
	}
	return fmt.Sprintf("CALL holdfast_lock_apply(%d, %d, x'%x', x'%x')", batch.Session, batch.Number, changes, heads)
}
