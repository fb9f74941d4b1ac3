package queued

import (
	"container/list"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// minWindow is how many rows of a queue are read when it has few holders. A read never needs more
// than the holders and one waiter, so a long queue costs no more than a short one.
const minWindow = 4

// firstWindow is enough rows to settle most joins in one round trip.
func firstWindow(claim driver.Claim) int {
	if claim.Mode == driver.Exclusive {
		return minWindow
	}
	return max(claim.Limit+1, 8*minWindow)
}

// line is what a session knows of one name. It exists only while the session uses the name.
type line struct {
	session *session
	name    string

	calls []*call // not yet in a batch
	ready bool    // in session.ready
	due   bool    // in session.due, and not ready

	entries list.List // of *entry: those known to be queued, in order of term
	head    []Row     // as last read
	window  int

	admitted int64       // holders up to this term know it, or have been woken
	freed    driver.Mode // a claim of this mode made way since the last read; Exclusive stands for any

	blocked int // callers in Wait or Watch
	timer   *time.Timer
	delay   time.Duration // until the next poll
}

// markReady asks for a place in the next batch.
func (l *line) markReady() {
	if s := l.session; !l.ready {
		l.ready, l.due = true, false
		s.ready = append(s.ready, l)
		await.Signal(s.kick)
	}
}

// markDue asks for a routine read, which makes way for lines that are ready.
func (l *line) markDue() {
	if s := l.session; !l.ready && !l.due {
		l.due = true
		s.due = append(s.due, l)
		await.Signal(s.kick)
	}
}

// take returns the line's share of the next batch, and how many changes are in it.
func (l *line) take(room int) (p part, used int) {
	p = part{line: l, window: l.window}
	changes := map[string]Change{}
	for len(l.calls) > 0 {
		c := l.calls[0]
		if !c.withdrawn {
			repeats := slices.ContainsFunc(c.steps, func(s step) bool { return changes[s.ID].Op != "" })
			if repeats || len(changes)+len(c.steps) > room {
				break
			}
			for _, step := range c.steps {
				changes[step.ID] = step.Change
				l.prepare(step)
			}
			p.calls, p.window = append(p.calls, c), max(p.window, c.window)
		}
		shift(&l.calls)
	}
	if l.freed != "" && len(l.head) > 1 {
		// Those known to be next are woken by the same write. Any others are woken after it.
		// A head of one row names nobody who is next.
		l.wakeHolders(changed(l.head, changes))
	}
	return p, len(changes)
}

// prepare notes who must hear of a step.
func (l *line) prepare(s step) {
	switch {
	case s.entry == nil:
		l.wake(Row{ID: s.ID}.Session())
		if s.Op == Remove {
			l.freed = driver.Exclusive
		}
	case s.Op == Remove && s.entry.claim.Mode == driver.Shared && l.freed != driver.Exclusive:
		l.freed = driver.Shared
	case s.Op == Remove, s.Op == Update && claimOf(s.Data).Mode != s.entry.claim.Mode:
		l.freed = driver.Exclusive
	}
}

// changed returns rows as they will be after the changes.
func changed(rows []Row, changes map[string]Change) []Row {
	after := make([]Row, 0, len(rows))
	for _, row := range rows {
		switch change := changes[row.ID]; change.Op {
		case Remove:
			continue
		case Update:
			row.Data = change.Data
		}
		after = append(after, row)
	}
	return after
}

// settle takes in the answer to the line's share of a batch, and returns the terms that remain.
func (l *line) settle(calls []*call, terms []int64, head Head, paused bool) []int64 {
	for _, c := range calls {
		c.rows = head.Rows
		for _, step := range c.steps {
			var err error
			if step.entry != nil {
				err = step.entry.applied(l, step.Change, terms[0], head.Rows)
			} else if terms[0] == 0 {
				err = driver.ErrGone
			}
			if err != nil {
				c.err = err
			}
			terms = terms[1:]
		}
	}

	held := holders(head.Rows)
	l.window = minWindow + held/2*3
	if l.freed != "" {
		l.wakeHolders(head.Rows)
		l.freed = ""
	}
	if held > 0 {
		l.admitted = head.Rows[held-1].Term
	}
	l.review(head, held, paused)
	l.pace(head.Rows, held)
	l.head = head.Rows
	return terms
}

// review tells the entries within head how they stand. Those further back can only be waiting.
func (l *line) review(head Head, held int, paused bool) {
	i := 0
	for at := l.entries.Front(); at != nil; {
		e := at.Value.(*entry)
		at = at.Next()
		for i < len(head.Rows) && head.Rows[i].Term < e.term {
			i++
		}
		switch {
		case i == len(head.Rows) && head.More:
			return
		case i == len(head.Rows) || head.Rows[i].ID != e.id || head.Rows[i].Term != e.term:
			e.unlink()
			e.fail(driver.ErrGone)
		default:
			e.seen(i < held, paused, head.Rows[i].Revoked)
		}
	}
}

// insert adds an entry in order of term. That is at the back, unless its first reply was lost.
func (l *line) insert(e *entry) *list.Element {
	for at := l.entries.Back(); at != nil; at = at.Prev() {
		if at.Value.(*entry).term < e.term {
			return l.entries.InsertAfter(e, at)
		}
	}
	return l.entries.PushFront(e)
}

// failWaiters passes on a lasting failure to read the queue, such as a withdrawn permission.
func (l *line) failWaiters(err error) {
	for at := l.entries.Front(); at != nil; at = at.Next() {
		if e := at.Value.(*entry); !e.held {
			e.fail(err)
		}
	}
}

// rest follows a batch: it forgets a line that is no longer used, or plans its next read.
func (l *line) rest() {
	if l.entries.Len() > 0 || l.ready {
		l.schedule()
		return
	}
	l.stopTimer()
	l.due = false
	delete(l.session.lines, l.name)
}
