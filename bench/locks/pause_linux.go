package locks

import (
	"syscall"
	"time"
)

// pause parks the thread, as Java does. time.Sleep can take a millisecond more while the network is busy.
func pause(d time.Duration) {
	left := syscall.NsecToTimespec(d.Nanoseconds())
	for syscall.Nanosleep(&left, &left) != nil { // a signal cut it short
		continue
	}
}
