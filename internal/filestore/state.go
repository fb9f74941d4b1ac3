package filestore

import (
	"container/list"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-go/holdfast/internal/queued"
)

// block is a range of terms: above floor, up to ceiling.
type block struct{ floor, ceiling int64 }

// state is what one journal says so far. It depends on the records alone, so that every process
// that has read as far agrees on it.
type state struct {
	unused   block // the terms that this journal can still give out
	next     block // set by the seal
	queues   map[string]*list.List
	sessions map[string]map[string]*list.Element // of *queued.Row, by session and row id
	rows     int64
	weight   int64 // about the size of a snapshot
}

// newState has no terms to give out until it reads a header, which a power cut may have taken.
func newState(ceiling int64) *state {
	return &state{unused: block{ceiling, ceiling}, queues: map[string]*list.List{}, sessions: map[string]map[string]*list.Element{}}
}

func (s *state) sealed() bool { return s.next.ceiling != 0 }

// apply takes in one record. For a batch that is not void, it returns [queued.Result.Terms].
func (s *state) apply(record []string) (terms []int64, err error) {
	switch kind, args := record[0], record[1:]; {
	case kind == kindHeader && len(args) == 2 && args[0] == format:
		s.unused.floor = parseInt(args[1])
	case kind == kindRow && len(args) == 5 && s.sessions[queued.Row{ID: args[1]}.Session()] != nil:
		s.add(&queued.Row{Name: args[0], ID: args[1], Data: args[2], Term: parseInt(args[3]), Revoked: args[4] == "true"})
	case kind == kindOpen && len(args) == 1:
		if s.sessions[args[0]] == nil {
			s.sessions[args[0]] = map[string]*list.Element{}
		}
	case kind == kindEnd && len(args) == 1:
		for _, at := range s.sessions[args[0]] {
			s.remove(at)
		}
		delete(s.sessions, args[0])
	case kind == kindBatch && len(args)%4 == 1:
		if s.sessions[args[0]] != nil && s.unused.floor+int64(len(args)/4) <= s.unused.ceiling {
			terms = make([]int64, 0, len(args)/4)
			for c := range slices.Chunk(args[1:], 4) {
				terms = append(terms, s.change(queued.Change{Op: queued.Op(c[0]), Name: c[1], ID: c[2], Data: c[3]}))
			}
		}
	case kind == kindSeal && len(args) == 2 && parseInt(args[1]) > s.unused.ceiling:
		s.next = block{parseInt(args[0]), parseInt(args[1])}
	case kind != kindRow: // a row can outlast its session's record in a power cut
		return nil, fmt.Errorf("it is not in format %s, the one that this version of Holdfast reads", format)
	}
	return terms, nil
}

func (s *state) change(change queued.Change) int64 {
	owned := s.sessions[queued.Row{ID: change.ID}.Session()]
	at := owned[change.ID]
	if at == nil {
		if owned == nil || change.Op != queued.Add {
			return 0
		}
		s.unused.floor++
		// Copies, or one long-lived row would keep its whole batch in memory.
		s.add(&queued.Row{Name: strings.Clone(change.Name), ID: strings.Clone(change.ID), Data: strings.Clone(change.Data), Term: s.unused.floor})
		return s.unused.floor
	}
	row := at.Value.(*queued.Row)
	switch change.Op {
	case queued.Remove:
		s.remove(at)
	case queued.Update:
		s.weight += int64(len(change.Data) - len(row.Data))
		row.Data = strings.Clone(change.Data)
	case queued.Revoke:
		row.Revoked = true
	}
	return row.Term
}

func weigh(row *queued.Row) int64 { return int64(len(row.Name) + len(row.ID) + len(row.Data) + 40) }

func (s *state) add(row *queued.Row) {
	queue := s.queues[row.Name]
	if queue == nil {
		queue = list.New()
		s.queues[row.Name] = queue
	}
	s.sessions[row.Session()][row.ID] = queue.PushBack(row)
	s.rows++
	s.weight += weigh(row)
}

func (s *state) remove(at *list.Element) {
	row := at.Value.(*queued.Row)
	queue := s.queues[row.Name]
	if queue.Remove(at); queue.Len() == 0 {
		delete(s.queues, row.Name)
	}
	delete(s.sessions[row.Session()], row.ID)
	s.rows--
	s.weight -= weigh(row)
}

func (s *state) head(name string, limit int) (head queued.Head) {
	if queue := s.queues[name]; queue != nil {
		head.Rows = make([]queued.Row, 0, min(limit, queue.Len()))
		for at := queue.Front(); at != nil && len(head.Rows) < limit; at = at.Next() {
			head.Rows = append(head.Rows, *at.Value.(*queued.Row))
		}
		head.More = queue.Len() > limit
	}
	return head
}

// snapshot returns the records that the next journal begins with.
func (s *state) snapshot() []byte {
	buf := appendRecord(make([]byte, 0, s.weight), kindHeader, format, formatInt(s.next.floor))
	for id := range s.sessions {
		buf = appendRecord(buf, kindOpen, id)
	}
	for _, queue := range s.queues {
		for at := queue.Front(); at != nil; at = at.Next() {
			row := at.Value.(*queued.Row)
			buf = appendRecord(buf, kindRow, row.Name, row.ID, row.Data, formatInt(row.Term), strconv.FormatBool(row.Revoked))
		}
	}
	return buf
}
