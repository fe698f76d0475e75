package rows

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"time"
)

// A date is one of these spellings, then perhaps a time of day, then perhaps a zone. No zone means UTC.
var (
	clearDates = []string{
		"2006-1-2", "2006/1/2", "2006.1.2", "2.1.2006",
		"2 Jan 2006", "2 January 2006", "2-Jan-2006", "2-Jan-06", "2/Jan/2006", "Jan 2, 2006", "January 2, 2006", "Jan 2 2006", "Mon, 2 Jan 2006",
	}
	// orderedDates need the file or the user to say which part comes first.
	orderedDates = map[string][]string{"dmy": {"2/1/2006", "2-1-2006"}, "mdy": {"1/2/2006", "1-2-2006"}}
	// shortDates need the user: even the year could be anywhere, or the order is against custom.
	shortDates = map[string][]string{
		"dmy": {"2/1/06", "2-1-06", "2.1.06"},
		"mdy": {"1/2/06", "1-2-06", "1.2.06", "1.2.2006"},
		"ymd": {"06/1/2", "06-1-2", "06.1.2", "20060102"},
	}
	clocks = []string{"T15:04:05", " 15:04:05", "T15:04", " 15:04", " 3:04:05 PM", " 3:04 PM", ", 15:04:05", ":15:04:05"}
	zones  = []string{"", "Z07:00", "Z0700", "Z07", " Z07:00", " Z0700", " UTC", " GMT"}
)

const (
	latestSeconds = 1e11  // The year 5138. Anything later is in smaller units.
	serialEpoch   = 25569 // 1970-01-01 in a spreadsheet's days.
)

// Time returns a field in seconds since 1970, from such a number or from a date.
func (r *Reader) Time(field int) (float64, error) {
	at, err := r.anyTime(field)
	if err == nil && math.Abs(at) >= latestSeconds {
		return 0, r.Reject(field, faultf(ErrValue, "%s is too far from 1970; if it is in milliseconds, derive a field that divides it by 1000", excerpt(r.cells[field].text)))
	}
	return at, err
}

func (r *Reader) anyTime(field int) (float64, error) {
	c, t := &r.cells[field], r.table
	r.note(field, asTime)
	if c.kind == spelt {
		if t != nil && t.dateSpellings != nil {
			if at, ok := t.calendar.parse(c.text, t.dateSpellings); ok {
				return Seconds(at), nil
			}
		}
		if at, ok := r.calendar.Parse(c.text); ok {
			return Seconds(at), nil
		}
		if err := r.interpret(field); err != nil {
			return 0, err
		}
	}
	switch {
	case c.kind == parsed && t == nil:
		return c.number, nil
	case c.kind == parsed:
		return t.numberedTime(field)
	case c.kind == spelt && t != nil && t.dateSpellings == nil:
		if err := t.settleDates(field); err != nil {
			return 0, err
		} else if t.dateSpellings != nil {
			return r.anyTime(field)
		}
	}
	return 0, r.refuse(field, "a time such as 2024-01-31T09:30:00Z, or seconds since 1970")
}

// Seconds returns a time in seconds since 1970.
func Seconds(at time.Time) float64 { return float64(at.Unix()) + float64(at.Nanosecond())/1e9 }

// numberedTime reads a number as a time. It stops if a table's first one looks like a date.
func (t *table) numberedTime(field int) (float64, error) {
	c := &t.r.cells[field]
	if t.dates == "serial" {
		return math.Round((c.number-serialEpoch)*86400e3) / 1e3, nil
	}
	if t.dates == "ymd" || t.dates == "" {
		at, err := time.Parse("20060102", string(c.text))
		switch packed := err == nil && at.Year() >= 1900 && at.Year() < 2100; {
		case packed && t.dates == "ymd":
			return Seconds(at), nil
		case t.dates == "ymd":
			return 0, t.r.refuse(field, "a date such as 20240131")
		case packed:
			return 0, t.r.ambiguous(field, "%s could be a date or seconds since 1970; say which with --dates ymd or --dates seconds", excerpt(c.text))
		case c.number > 30000 && c.number < 60000:
			return 0, t.r.ambiguous(field, "%s could be a spreadsheet's date or seconds since 1970; say which with --dates serial or --dates seconds", excerpt(c.text))
		}
		t.dates = "seconds"
	}
	return c.number, nil
}

// settleDates finds the order of a date such as 01/02/2024, if the field is one, from the dates after it.
func (t *table) settleDates(field int) error {
	text := t.r.cells[field].text
	if len(possibleOrders(text, shortDates)) > 0 {
		return t.r.ambiguous(field, "%s does not show the order of its day, month and year; say with --dates dmy, mdy or ymd", excerpt(text))
	}
	if len(possibleOrders(text, orderedDates)) == 0 {
		return nil
	}
	for record := range t.recordsAhead(math.MaxInt) {
		if column := t.columns[field]; column < len(record) {
			if orders := possibleOrders(record[column], orderedDates); len(orders) == 1 {
				t.dateSpellings = orderedDates[orders[0]]
				return nil
			}
		}
	}
	return t.r.ambiguous(field, "%s could have the day or the month first; say which with --dates dmy or --dates mdy", excerpt(text))
}

// possibleOrders returns the orders in which text starts with a date.
func possibleOrders(text []byte, spellings map[string][]string) (orders []string) {
	if end := bytes.IndexAny(text, " T,:"); end >= 0 {
		text = text[:end]
	}
	if len(text) < len("1/2/06") || len(text) > len("01/02/2006") || !isDigit(text[0]) {
		return nil
	}
	for order, layouts := range spellings {
		if slices.ContainsFunc(layouts, func(layout string) bool {
			_, err := time.Parse(layout, string(text))
			return err == nil
		}) {
			orders = append(orders, order)
		}
	}
	return orders
}

// A Calendar parses dates, trying first the layout that last worked. What it returns never depends on that.
type Calendar struct{ layout string }

// Parse reads a date whose spelling leaves no doubt, with or without a time of day.
func (c *Calendar) Parse(text []byte) (time.Time, bool) { return c.parse(text, clearDates) }

func (c *Calendar) parse(text []byte, dates []string) (time.Time, bool) {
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
