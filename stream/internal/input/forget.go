package input

import (
	"net/url"

	"github.com/nats-io/nats.go"
)

// An empty message with these headers makes a model forget a key. Any other model finds no rows in it.
const (
	forgetHeader    = "Gibbs-Forget"     // The model's name.
	forgetKeyHeader = "Gibbs-Forget-Key" // The key, as in a URL's query, unless the subject gives it.
)

// ForgetMessage returns the message that makes a model forget a key.
func ForgetMessage(subject, model, key string) *nats.Msg {
	return &nats.Msg{Subject: subject, Header: nats.Header{forgetHeader: {model}, forgetKeyHeader: {url.QueryEscape(key)}}}
}

// keyToForget returns the key that a message makes a model forget, or nil.
func keyToForget(header nats.Header, model string) *string {
	if header.Get(forgetHeader) != model {
		return nil
	}
	key, err := url.QueryUnescape(header.Get(forgetKeyHeader))
	if err != nil {
		return nil
	}
	return &key
}
