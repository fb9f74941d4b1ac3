package redislock

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/holdfast-go/holdfast/internal/queued"
)

func (c *session) Apply(ctx context.Context, batch queued.Batch) (queued.Result, error) {
	reply, err := c.run(ctx, c.batchArgs(batch))
	if err != nil {
		return queued.Result{}, err
	}
	if len(batch.Changes) > 0 {
		c.answered.Store(batch.Number)
	}

	values, _ := reply.Slice()
	if len(values) != 1+len(batch.Changes)+len(batch.Reads) {
		return queued.Result{}, errMalformed
	}
	result := queued.Result{Terms: make([]int64, len(batch.Changes)), Heads: make([]queued.Head, len(batch.Reads)), Paused: c.heard(values[0])}
	for i := range batch.Changes {
		result.Terms[i], _ = values[1+i].(int64)
	}
	for i, read := range batch.Reads {
		rows, err := parseRows(values[1+len(batch.Changes)+i])
		if err != nil {
			return queued.Result{}, err
		}
		result.Heads[i] = queued.Head{Rows: rows, More: len(rows) == read.Limit}
	}
	return result, nil
}

// batchArgs lays a batch out as store.lua takes it. Strings go by pointer, which saves allocating a copy of each.
func (c *session) batchArgs(batch queued.Batch) []any {
	ops := make([]byte, len(batch.Changes))
	args := c.args("apply", 3+3*len(batch.Changes)+2*len(batch.Reads)+2*len(batch.Wakes))
	args = append(args, batch.Number, len(batch.Reads), ops)
	for i := range batch.Changes {
		args = append(args, &batch.Changes[i].ID)
	}
	for i := range batch.Changes {
		switch change := &batch.Changes[i]; change.Op {
		case queued.Add:
			ops[i], args = 'a', append(args, &change.Name, &change.Data)
		case queued.Update:
			ops[i], args = 'u', append(args, &change.Data)
		case queued.Remove:
			ops[i] = 'd'
		case queued.Revoke:
			ops[i] = 'r'
		}
	}
	for i := range batch.Reads {
		args = append(args, &batch.Reads[i].Name, batch.Reads[i].Limit)
	}
	for _, wake := range batch.Wakes {
		args = append(args, c.channel(wake.Session), wake.Name)
	}
	return args
}

var errMalformed = errors.New("redis: the lock keys hold data that Holdfast did not write")

// parseRows reads members of the sorted set, whose form store.lua gives.
func parseRows(reply any) ([]queued.Row, error) {
	const digits = 16
	members, _ := reply.([]any)
	rows := make([]queued.Row, len(members))
	for i, member := range members {
		text, _ := member.(string)
		name, rest, _ := strings.Cut(text, "\xff")
		term, err := strconv.ParseInt(rest[:min(digits, len(rest))], 10, 64)
		if err != nil || len(rest) <= digits {
			return nil, errMalformed
		}
		id, data, _ := strings.Cut(rest[digits+1:], " ")
		rows[i] = queued.Row{Name: name, ID: id, Data: data, Term: term, Revoked: rest[digits] == 'r'}
	}
	return rows, nil
}
