package client

import "time"

// SetPatience changes how long a server may take, and how long a stream may be silent.
func (c *Client) SetPatience(patience, silence time.Duration) {
	c.patience, c.silence = patience, silence
}
