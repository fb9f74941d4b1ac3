package queued

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
)

// encode makes a row's Data. The claim stands outside the JSON because every read needs it, and
// only listings need the note.
func encode(claim driver.Claim, note driver.Note) (string, error) {
	text, err := json.Marshal(note)
	if err != nil {
		return "", fmt.Errorf("encode note: %w", err)
	}
	return string(claim.Mode) + " " + strconv.Itoa(claim.Limit) + " " + strconv.Itoa(claim.Permits) + " " + string(text), nil
}

// decode splits a row's Data. What it cannot read counts as exclusive, which is the safe guess.
func decode(data string) (claim driver.Claim, note string) {
	mode, rest, _ := strings.Cut(data, " ")
	limit, rest, _ := strings.Cut(rest, " ")
	permits, note, _ := strings.Cut(rest, " ")
	switch driver.Mode(mode) {
	case driver.Shared:
		return driver.Claim{Mode: driver.Shared}, note
	case driver.Limited:
		l, limitErr := strconv.Atoi(limit)
		p, permitsErr := strconv.Atoi(permits)
		if limitErr == nil && permitsErr == nil {
			return driver.Claim{Mode: driver.Limited, Limit: l, Permits: p}, note
		}
	}
	return driver.Claim{Mode: driver.Exclusive}, note
}

func claimOf(data string) driver.Claim {
	claim, _ := decode(data)
	return claim
}

// holders returns how many rows at the head of a queue hold the lock.
func holders(rows []Row) int {
	if len(rows) == 0 || claimOf(rows[0].Data).Mode == driver.Exclusive {
		return min(len(rows), 1) // the usual case, which needs no look at the others
	}
	claims := make([]driver.Claim, 0, len(rows))
	for _, row := range rows {
		claim := claimOf(row.Data)
		// A claim that was refused stays queued for a moment. Its limit must not admit others.
		if len(claims) > 0 && claim.Fits(claims[0]) != nil {
			break
		}
		claims = append(claims, claim)
	}
	return driver.Holders(claims)
}

// records describes one name's queue.
func records(name string, rows []Row) []driver.Record {
	held := holders(rows)
	queue := make([]driver.Record, len(rows))
	for i, row := range rows {
		claim, note := decode(row.Data)
		queue[i] = driver.Record{Name: name, ID: row.ID, Claim: claim, Term: row.Term, Held: i < held, Session: row.Session()}
		queue[i].Foreign = json.Unmarshal([]byte(note), &queue[i].Note) != nil
	}
	return queue
}
