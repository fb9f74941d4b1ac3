package inventory

import (
	"strings"
	"time"
)

const (
	suspicionTime = 2 * time.Second
	maxSuspects   = 1024
)

// suspects are the lists of products whose requests have lately met a conflict all by themselves.
// A row that another program keeps locked costs each of its batches a timeout, so they go last.
type suspects struct {
	products map[string]bool
	until    time.Time
}

func (r *request) products() string { return strings.Join(r.skus, "\x00") }

func (s *suspects) add(r *request) {
	if s.products == nil || len(s.products) == maxSuspects {
		s.products = make(map[string]bool)
	}
	s.products[r.products()], s.until = true, time.Now().Add(suspicionTime)
}

func (s *suspects) divide(requests []*request) (usual, suspect []*request) {
	if time.Now().After(s.until) {
		s.products = nil
		return requests, nil
	}
	return partition(requests, func(r *request) bool { return !s.products[r.products()] })
}

// halve divides the requests by their products. first is empty if they all have the same.
func halve(requests []*request) (first, second []*request) {
	lists := make([]string, len(requests))
	for i, r := range requests {
		lists[i] = r.products()
	}
	lists = distinct(lists, strings.Compare)
	return partition(requests, func(r *request) bool { return r.products() < lists[len(lists)/2] })
}

func partition(requests []*request, chosen func(*request) bool) (yes, no []*request) {
	for _, r := range requests {
		if chosen(r) {
			yes = append(yes, r)
		} else {
			no = append(no, r)
		}
	}
	return yes, no
}
