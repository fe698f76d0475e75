package rows

import (
	"errors"
	"math"
	"time"
)

// A date is one of these spellings, then perhaps a time of day, then perhaps a zone. No zone means UTC.
var (
	clearDates = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006",
	}
	clocks = []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", ", 15:04:05", ":15:04:05"}
	zones  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " Z07", " UTC", " GMT"}
)

// latestSeconds is in the year 5138.
const latestSeconds = 1e11

// EpochSeconds turns a time in milli-, micro- or nanoseconds since 1970 into seconds, and leaves any other as it is.
// Each unit has sizes of its own for the years 1985 to 2286. A date such as 202401310930 has none of them.
func EpochSeconds(at float64) float64 {
	for _, perSecond := range [...]float64{1e3, 1e6, 1e9} {
		if at >= 4.7e8*perSecond && at < 1e10*perSecond {
			return at / perSecond
		}
	}
	return at
}

// Time returns a field in seconds since 1970, from such a number or from a date.
func (r *Cursor) Time(field int) (float64, error) {
	c := &r.Cells[field]
	if c.Kind == Spelt {
		if at, ok := r.calendar.Parse(c.Text); ok {
			return Seconds(at), nil
		}
		if err := r.Interpret(field); err != nil {
			return 0, err
		}
	}
	if c.Kind != Parsed {
		return 0, r.Refuse(field, "a time such as 2024-01-31T09:30:00Z, or seconds since 1970")
	}
	return r.CheckSeconds(field, EpochSeconds(c.Number))
}

// CheckSeconds refuses a field's time if it cannot be in seconds since 1970.
func (r *Cursor) CheckSeconds(field int, at float64) (float64, error) {
	if math.Abs(at) >= latestSeconds {
		r.Cells[field].spell()
		return 0, r.Reject(field, Faultf(ErrValue, "%s is no recent time in seconds, milliseconds, microseconds or nanoseconds since 1970", Excerpt(r.Cells[field].Text)))
	}
	return at, nil
}

// Seconds returns a time in seconds since 1970.
func Seconds(at time.Time) float64 { return float64(at.Unix()) + float64(at.Nanosecond())/1e9 }

// A Calendar parses dates, trying first the layout that last worked. What it returns never depends on that.
type Calendar struct{ layout string }

// Parse reads a date whose spelling leaves no doubt, with or without a time of day.
func (c *Calendar) Parse(text []byte) (time.Time, bool) { return c.ParseAs(text, clearDates) }

// ParseAs is Parse for other layouts of the date. A Calendar must keep to one list of them.
func (c *Calendar) ParseAs(text []byte, dates []string) (time.Time, bool) {
	if len(text) < len("1/2/06") || len(text) > 64 {
		return time.Time{}, false
	}
	if c.layout != "" {
		if at, err := time.ParseInLocation(c.layout, string(text), time.UTC); err == nil {
			return at, true
		}
	}
	for _, date := range dates {
		at, err := time.Parse(date, string(text))
		if err == nil {
			c.layout = date
			return at, true
		}
		if !hasExtraText(err) {
			continue
		}
		for _, clock := range clocks {
			for _, zone := range zones {
				if at, err = time.ParseInLocation(date+clock+zone, string(text), time.UTC); err == nil {
					c.layout = date + clock + zone
					if c.layout == "2006-1-2T15:04:05Z07:00" {
						c.layout = time.RFC3339 // A narrower layout, which time.Parse reads several times faster.
					}
					return at, true
				} else if zone == "" && !hasExtraText(err) {
					break
				}
			}
		}
	}
	return time.Time{}, false
}

// hasExtraText reports whether time.Parse matched all of its layout before it failed.
func hasExtraText(err error) bool {
	failure, ok := errors.AsType[*time.ParseError](err)
	return ok && failure.LayoutElem == ""
}
