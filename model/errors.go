package model

import (
	"errors"
	"fmt"
	"net/http"
)

// A Code says why a query failed. The values are stable.
type Code string

// The codes.
const (
	CodeBadRequest   Code = "bad_request"
	CodeUnknownModel Code = "unknown_model"
	CodeUnknownKey   Code = "unknown_key"
	CodeUnknownFlag  Code = "unknown_flag"
	CodeTooLarge     Code = "too_large"
	CodeUnavailable  Code = "unavailable" // Worth trying again.
	CodeTimeout      Code = "timeout"     // Worth trying again.
)

// An Error is a failed query.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"error"`
}

func (e *Error) Error() string { return e.Message }

// Status returns the HTTP status that matches the code.
func (e *Error) Status() int {
	switch e.Code {
	case CodeBadRequest:
		return http.StatusBadRequest
	case CodeUnknownModel, CodeUnknownKey, CodeUnknownFlag:
		return http.StatusNotFound
	case CodeTooLarge:
		return http.StatusRequestEntityTooLarge
	case CodeTimeout:
		return http.StatusGatewayTimeout
	}
	return http.StatusServiceUnavailable
}

// AsError returns the [*Error] in err's chain, or else err under [CodeUnavailable].
func AsError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{CodeUnavailable, err.Error()}
}

func (d Description) unknownKey(name string) error {
	if name == "" {
		return &Error{CodeUnknownKey, fmt.Sprintf("model %s keeps its rows by key: name one, from the query keys", d.Name)}
	}
	return &Error{CodeUnknownKey, fmt.Sprintf("model %s has no key %q", d.Name, name)}
}

func badRequest(format string, args ...any) error {
	return &Error{CodeBadRequest, fmt.Sprintf(format, args...)}
}
