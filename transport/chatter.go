package transport

import (
	"time"

	"golang.org/x/time/rate"
)

const (
	chatterPerSecond = 250
	longestSilence   = 20 * time.Second
)

// chatter bounds what idle clients cost a replica. A ping and a confirmation for each of them
// every second is nothing among hundreds, and takes a whole core among ten thousand.
type chatter struct {
	pings, confirmations *rate.Limiter
}

func newChatter() chatter {
	return chatter{rate.NewLimiter(chatterPerSecond, chatterPerSecond), rate.NewLimiter(chatterPerSecond, chatterPerSecond)}
}

// pingDelay books a client's next ping, and returns how much later than usual it should come.
func (c chatter) pingDelay() time.Duration {
	slot := c.pings.Reserve()
	if delay := slot.Delay(); delay <= longestSilence {
		return delay
	}
	slot.Cancel()
	return longestSilence
}

// mayConfirm reports whether to tell a watcher only that its table was listed again.
func (c chatter) mayConfirm(lastTold time.Time) bool {
	return c.confirmations.Allow() || time.Since(lastTold) > longestSilence
}
