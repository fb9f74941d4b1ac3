package holdfast

import "time"

const (
	// turnTime is how long a process may go on handing a lock to its own waiters.
	turnTime = 5 * time.Millisecond
	// longHold is how long a lock is held before its entry is watched and its listing corrected.
	// Shorter holds cost nothing extra.
	longHold = 50 * time.Millisecond
	// longDependentHold replaces longHold for a lock that is kept with another. Such locks come in
	// hundreds, and one slow commit would have each watched, described, and then marked as kept again.
	longDependentHold = time.Second
	// listingLag is how long after a hand-over a listing is trusted to show the new holder.
	listingLag = 4 * longHold
	// answerTime is what a bounded wait adds for a first answer that is still on its way.
	answerTime = 500 * time.Millisecond
	// cleanupTime is how long a failed call waits for its entries to go, so that the caller's next
	// call does not find them in its way.
	cleanupTime = 100 * time.Millisecond
	// listTime bounds a listing, a revocation or a break once the back end has been reached.
	listTime = 30 * time.Second
	// closeTime bounds how long Close tries to reach the back end.
	closeTime = 2 * time.Second
)

// sessionTime is how long the server lets a silent session live. The other intervals follow from it.
type sessionTime time.Duration

// heartbeat is the time between renewals.
func (t sessionTime) heartbeat() time.Duration { return time.Duration(t) / 10 }

// heartbeatLimit is how long one renewal may take.
func (t sessionTime) heartbeatLimit() time.Duration { return time.Duration(t) / 5 }

// heartbeatRetry is the longest pause after a failed renewal. It is short, since locks are at stake.
func (t sessionTime) heartbeatRetry() time.Duration { return time.Duration(t) / 100 }

// retry is the longest pause after any other failure that may pass.
func (t sessionTime) retry() time.Duration { return time.Duration(t) / 50 }

// reconnect is the longest pause between attempts to open a session.
func (t sessionTime) reconnect() time.Duration { return time.Duration(t) / 20 }

// notice is how long before the expiry holders hear of a loss. It covers clock drift and a late timer.
func (t sessionTime) notice() time.Duration { return time.Duration(t) / 10 }

// leastLease is the time that a new holder is sure to have before it can hear of a loss.
func (t sessionTime) leastLease() time.Duration { return time.Duration(t) / 5 }

// releaseLimit is how long a release waits for the back end.
func (t sessionTime) releaseLimit() time.Duration { return time.Duration(t) / 3 }

// patience is how long a call that waits for no lock waits for the back end.
func (t sessionTime) patience() time.Duration { return time.Duration(t) / 2 }

// surelyExpired is how long without a heartbeat makes it sure that a running server has ended the session.
func (t sessionTime) surelyExpired() time.Duration { return 2 * time.Duration(t) }

// closeLimit is how long closing a session is tried. A server that restarts may give the session a
// new life, and its locks would wait for that.
func (t sessionTime) closeLimit() time.Duration { return 6 * time.Duration(t) }
