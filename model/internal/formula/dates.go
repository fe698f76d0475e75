package formula

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Zones must load on a host that has none, as in the container image.

	"example.com/gibbs/internal/rows"
)

// Layouts that date reads with none given, beyond those of [rows.Calendar].
var otherLayouts = []string{time.TimeOnly, time.RFC822, time.RFC850, time.RFC1123}

// standardZones gives the hours from UTC of the abbreviations in RFC 5322, section 4.3.
// No standard fixes any other: IST is in India, Ireland and Israel.
var standardZones = map[string]int{
	"GMT": 0, "EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7,
}

// maxZones is above the number of zones, but one zone's name has many spellings as a path.
const maxZones = 1024

// dates parses dates without regard to the host's own zone, which package time would consult.
type dates struct {
	calendar rows.Calendar
	zones    map[string]*time.Location
}

// zone loads a zone by its IANA name.
func (d *dates) zone(name string) (*time.Location, error) {
	if zone := d.zones[name]; zone != nil {
		return zone, nil
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local || name == "localtime" {
		return nil, fmt.Errorf("%.64q is not a time zone such as Europe/Paris", name)
	}
	if d.zones == nil || len(d.zones) == maxZones {
		d.zones = map[string]*time.Location{}
	}
	d.zones[name] = zone
	return zone, nil
}

// parse is date(text), date(text, layout) or date(text, layout, zone).
func (d *dates) parse(arguments ...any) (time.Time, error) {
	text, zone := asText(arguments[0]), time.UTC
	if len(arguments) == 3 {
		var err error
		if zone, err = d.zone(asText(arguments[2])); err != nil {
			return time.Time{}, err
		}
	}
	if len(arguments) > 1 {
		return parseIn(zone, asText(arguments[1]), text)
	}
	if at, ok := d.calendar.Parse([]byte(text)); ok {
		return at, nil
	}
	for _, layout := range otherLayouts {
		if at, err := parseIn(zone, layout, text); !errors.As(err, new(*time.ParseError)) {
			return at, err
		}
	}
	return time.Time{}, fmt.Errorf("invalid date %.64q", text)
}

// parseIn is [time.ParseInLocation], which alone would take an abbreviation that zone does not use for UTC.
func parseIn(zone *time.Location, layout, text string) (time.Time, error) {
	at, err := time.ParseInLocation(layout, text, zone)
	hasOffset := strings.Contains(layout, "-07") || strings.Contains(layout, "Z07")
	if err != nil || hasOffset || at.Location() == zone || at.Location() == time.UTC {
		return at, err
	}
	name, _ := at.Zone()
	hours, ok := standardZones[name]
	if !ok {
		return at, fmt.Errorf(`%s does not identify a time zone; name one, as in date(at, layout, "Europe/Paris")`, name)
	}
	return at.Add(time.Duration(-hours) * time.Hour).In(time.FixedZone(name, hours*3600)), nil
}
