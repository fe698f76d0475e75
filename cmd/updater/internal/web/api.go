package web

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"example.com/gibbs/internal/rows"
	"example.com/gibbs/model"
	"example.com/gibbs/monitor"
	"example.com/gibbs/stream"
)

// queryTimeout is long enough for a partition to move to another updater.
const queryTimeout = 15 * time.Second

// An endpoint answers with JSON.
type endpoint func(r *http.Request) ([]byte, error)

func mountAPI(mux *http.ServeMux, client *stream.Client) {
	const models = "/api/v1/models"
	mux.Handle("GET "+models, endpoint(func(r *http.Request) ([]byte, error) {
		return client.Ask(r.Context(), stream.KindModels, "", nil)
	}))
	for _, kind := range model.QueryKinds() {
		pattern := "GET " + models + "/{model}/" + kind.Name
		if kind.TakesRow {
			pattern = "POST " + models + "/{model}/" + kind.Name
		} else if kind.Name == model.KindModel {
			pattern = "GET " + models + "/{model}"
		}
		mux.Handle(pattern, query(client, kind.Name))
	}
	mux.Handle("GET /api/v1/flags/{flag}", endpoint(explain))
}

func query(client *stream.Client, kind string) endpoint {
	return func(r *http.Request) ([]byte, error) {
		args, err := url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			return nil, err
		}
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return nil, err
		}
		q, err := model.ParseQuery(kind, args, body)
		if err != nil {
			return nil, err
		}
		return client.Model(r.PathValue("model")).Answer(r.Context(), q)
	}
}

func explain(r *http.Request) ([]byte, error) {
	flag := r.PathValue("flag")
	meaning := monitor.Explain(flag)
	if meaning == "" {
		return nil, &model.Error{Code: model.CodeUnknownFlag, Message: fmt.Sprintf("no flag is named %q", flag)}
	}
	return json.Marshal(map[string]string{"flag": flag, "meaning": meaning})
}

func (e endpoint) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), queryTimeout)
	defer cancel()
	r = r.WithContext(ctx)
	r.Body = http.MaxBytesReader(w, r.Body, rows.MaxRowBytes)

	reply, err := e(r)
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		failure := classify(err)
		w.WriteHeader(failure.Status())
		reply, _ = json.Marshal(failure)
	}
	fmt.Fprintf(w, "%s\n", reply)
}

// classify blames the request for any error that did not come with a status.
func classify(err error) *model.Error {
	if failure, ok := errors.AsType[*model.Error](err); ok {
		return failure
	}
	failure := &model.Error{Code: model.CodeBadRequest, Message: err.Error()}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		failure.Code = model.CodeTooLarge
		failure.Message = fmt.Sprintf("the request's body is over the limit of %d bytes", tooLarge.Limit)
	}
	return failure
}
