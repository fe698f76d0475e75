// Package starter drafts a config from a file of rows, with priors that are
// wide and heavy-tailed on the scale of its columns.
package starter

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goccy/go-yaml"

	"example.com/gibbs/cmd/updater/internal/files"
	"example.com/gibbs/model"
	"example.com/gibbs/particles"
	"example.com/gibbs/particles/loss"
)

// width is a coefficient's prior scale, in standard deviations of the target per one of its feature (Gelman et al. 2008).
const width = 2.5

// A Draft is a model that lacks its priors.
type Draft struct {
	// PassedOver is a bad row that Config met in the fields that the model reads, if any.
	PassedOver error
	// LikelyClusters are the fields that Config found to look like a cluster, if the model names none.
	LikelyClusters []string

	spec    model.Spec
	names   []string // In the formula or expression.
	sample  *sample  // Nil without one of those.
	priors  [][2]string
	leftOut []string
}

// New drafts a model. If a regression's Features are nil, they are chosen from the file.
func New(spec model.Spec) (d *Draft, err error) {
	d = &Draft{spec: spec}
	if spec.Expr != "" {
		d.spec.Target = ""
	}
	if _, source := d.source(); source != "" {
		_, d.names, err = loss.Expr(source, nil)
		d.sample = newSample(distinct(d.numeric(), d.names), spec.Key)
	}
	return d, err
}

// ChoosesFeatures reports whether the draft needs every field of the file.
func (d *Draft) ChoosesFeatures() bool {
	return d.spec.Features == nil && d.spec.Formula == "" && !slices.Contains([]string{"bernoulli", "poisson", "normal", "expr"}, d.spec.Loss)
}

// Fields returns the fields to open the file on.
func (d *Draft) Fields() []string { return distinct(d.numeric(), d.labels(), d.names) }

// labels returns the fields that are read as text.
func (d *Draft) labels() []string {
	return distinct(d.spec.Key, []string{d.spec.Cluster}, d.firstFields())
}

func (d *Draft) numeric() []string {
	return distinct([]string{d.spec.Target, d.spec.Trials, d.spec.Exposure, d.spec.Weight}, d.spec.Features)
}

func distinct(lists ...[]string) (names []string) {
	for _, name := range slices.Concat(lists...) {
		if name != "" && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// Config reads the file and returns the config as YAML.
func (d *Draft) Config(ctx context.Context, r *files.Reader) ([]byte, error) {
	if err := r.Require(distinct(d.numeric(), d.labels())...); err != nil {
		return nil, err
	}
	columns, count, err := d.survey(r)
	if err != nil {
		return nil, err
	}
	for _, name := range d.numeric() {
		if c := columns[r.Index(name)]; c.count == 0 {
			if c.problem != nil && slices.Contains(d.spec.Features, name) {
				return nil, fmt.Errorf("%w; a field of text belongs under --categories", c.problem)
			}
			return nil, cmp.Or(c.problem, fmt.Errorf("no row has a value for %q", name))
		}
	}
	if d.sample != nil {
		if err := d.chooseCurvePriors(ctx, columns); err != nil {
			return nil, err
		}
	} else {
		features := d.chooseFeatures(columns, count, r)
		if len(features) >= particles.MaxParameters {
			return nil, fmt.Errorf("it has %d features, and a model may have %d parameters; choose some with --features", len(features), particles.MaxParameters)
		}
		exposure := 1.0
		if d.spec.Exposure != "" {
			exposure = cmp.Or(math.Abs(columns[r.Index(d.spec.Exposure)].mean), 1)
		}
		d.choosePriors(columns[0], features, exposure)
	}
	for _, name := range distinct(d.numeric(), d.names) {
		d.PassedOver = cmp.Or(d.PassedOver, columns[r.Index(name)].problem)
	}
	for _, c := range columns {
		if d.spec.Cluster == "" && c.looksLikeCluster() && !slices.Contains(d.Fields(), c.name) && !slices.Contains(d.spec.Categories, c.name) {
			d.LikelyClusters = append(d.LikelyClusters, c.name)
		}
	}
	return d.yaml(), nil
}

func (d *Draft) chooseFeatures(columns []*column, count float64, r *files.Reader) (features []*column) {
	for _, name := range d.spec.Features {
		features = append(features, columns[r.Index(name)])
	}
	if !d.ChoosesFeatures() {
		return features
	}
	var categories []*column
	choosesCategories := d.choosesCategories()
	for _, c := range columns[len(d.Fields()):] {
		why, isText := c.unfit(count), c.isText(count)
		if isText && choosesCategories {
			why = c.unfitAsCategory(count, categories)
		}
		switch {
		case why == "" && isText:
			d.spec.Categories, categories = append(d.spec.Categories, c.name), append(categories, c)
		case why == "":
			d.spec.Features, features = append(d.spec.Features, c.name), append(features, c)
		case !slices.ContainsFunc(d.spec.Categories, func(entry string) bool { return slices.Contains(strings.Split(entry, ":"), c.name) }):
			d.leftOut = append(d.leftOut, fmt.Sprintf("%q (%s)", c.name, why))
		}
	}
	return features
}

// choosePriors takes the mean exposure of a count.
func (d *Draft) choosePriors(target *column, features []*column, exposure float64) {
	switch d.spec.Loss {
	case "bernoulli":
		d.addPrior("p", "beta", 1, 1)
	case "poisson":
		d.addPrior("rate", "halfcauchy", max(target.mean, target.scale())/exposure)
	case "normal":
		d.addLocation("mean", "cauchy", target.mean, width*target.scale())
	case "logistic", "hinge":
		d.addRegression("cauchy", 0, 1, features)
	case "zero-one": // The loss ignores the length of θ, so under a Cauchy prior the posterior would have no mean.
		d.addRegression("laplace", 0, 1, features)
	case "poisson-regression":
		d.addRegression("cauchy", math.Log(max(target.mean, 1/target.count)/exposure), 1, features)
	default:
		d.addRegression("cauchy", target.mean, target.scale(), features)
	}
	switch d.spec.Loss {
	case "normal", "linear", "student":
		d.addPrior("sd", "halfcauchy", target.scale())
	case "huber":
		d.spec.Delta = target.robustScale() / 2
	}
}

// addRegression sets priors for a linear predictor of this centre and spread. The
// intercept's is wide enough to offset every coefficient times its feature's mean.
func (d *Draft) addRegression(family string, centre, spread float64, features []*column) {
	reach := 1.0
	for _, c := range features {
		reach = math.Hypot(reach, c.mean/c.scale())
	}
	d.addLocation("intercept", family, centre, width*spread*reach)
	for _, c := range features {
		d.addPrior(c.name, family, 0, width*spread/c.scale())
	}
	d.addTermPriors(spread, features)
}

// addLocation rounds the centre to the digits of the scale.
func (d *Draft) addLocation(parameter, family string, centre, scale float64) {
	digits := 2 + int(math.Floor(math.Log10(max(math.Abs(centre), scale/100)))-math.Floor(math.Log10(scale)))
	if digits < 1 {
		centre = 0
	}
	d.priors = append(d.priors, [2]string{parameter, fmt.Sprintf("%s(%s, %s)", family, round(centre, digits), round(scale, 2))})
}

func (d *Draft) addPrior(parameter, family string, arguments ...float64) {
	var texts []string
	for _, x := range arguments {
		texts = append(texts, round(x, 2))
	}
	d.priors = append(d.priors, [2]string{parameter, family + "(" + strings.Join(texts, ", ") + ")"})
}

// round writes x to so many digits, with no exponent unless it is extreme.
func round(x float64, digits int) string {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', max(digits, 1), 64), 64)
	if size := math.Abs(x); size > 1e-7 && size < 1e12 {
		return strconv.FormatFloat(x, 'f', -1, 64)
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}

func (d *Draft) yaml() []byte {
	s := d.spec
	text := fmt.Appendf(nil, "models:\n  - name: %s\n", inline(s.Name))
	setting := func(given bool, name, value string) {
		if given {
			text = fmt.Appendf(text, "    %s: %s\n", name, value)
		}
	}
	setting(true, "loss", s.Loss)
	setting(s.Expr != "", "expr", inline(s.Expr))
	setting(s.Likelihood, "likelihood", "true")
	setting(s.Formula != "", "formula", inline(s.Formula))
	setting(s.Loss == "quantile" || s.Tau != 0, "tau", fmt.Sprint(cmp.Or(s.Tau, 0.5)))
	setting(s.Loss == "student", "df", "4")
	setting(s.Loss == "huber", "delta", round(s.Delta, 2)+"  # residuals beyond this count linearly")
	setting(s.Target != "", "target", inline(s.Target))
	setting(s.Trials != "", "trials", inline(s.Trials))
	setting(s.Exposure != "", "exposure", inline(s.Exposure))
	setting(s.Weight != "", "weight", inline(s.Weight))
	setting(s.Cluster != "", "cluster", inline(s.Cluster))
	setting(len(s.Features) > 0, "features", inlineList(s.Features))
	setting(len(s.Categories) > 0, "categories", inlineList(s.Categories))
	setting(len(d.leftOut) > 0, "# left out", strings.Join(d.leftOut, ", "))
	setting(len(s.Key) > 0, "key", inlineList(s.Key))
	setting(s.Loss == "quantile" && len(s.Categories) == 0, "# window", "auto  # to use only the rows since the last change")
	for _, field := range d.LikelyClusters {
		setting(true, "# cluster", strconv.Quote(field)+"  # if rows with the same value are related")
	}
	if d.sample != nil {
		setting(true, "priors", " # wide, about the best fit to the file: narrow them with what you know")
	} else {
		setting(true, "priors", " # wide, on the scale of the file's columns: narrow them with what you know")
	}
	for _, prior := range d.priors {
		text = fmt.Appendf(text, "      %s: %s\n", inline(prior[0]), prior[1])
	}
	return text
}

// inline writes text as YAML on one line, where it may be a name, a value or an item of a list.
func inline(text string) string {
	// The encoder would make a block of several lines, and leave these marks unquoted.
	odd := func(c rune) bool { return c == '[' || c == '{' || !strconv.IsGraphic(c) }
	if strings.ContainsFunc(text, odd) || strings.HasPrefix(text, "?") || strings.HasSuffix(text, "<<") {
		return strconv.QuoteToGraphic(text)
	}
	encoded, _ := yaml.MarshalWithOptions(text, yaml.Flow(true)) // Strings always marshal.
	return strings.TrimSpace(string(encoded))
}

func inlineList(texts []string) string {
	var items []string
	for _, text := range texts {
		items = append(items, inline(text))
	}
	return "[" + strings.Join(items, ", ") + "]"
}
