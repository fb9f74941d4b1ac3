//go:build !linux

package locks

import "time"

func pause(d time.Duration) { time.Sleep(d) }
