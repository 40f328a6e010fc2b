package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

const (
	// requestTimeout keeps a request that is never answered from holding a worker.
	requestTimeout = 45 * time.Second
	pageSize       = "500"
)

// UserAgent is the controller's user agent. The API server also uses it as the field
// manager of every write that is not an apply.
const UserAgent = "segue"

// Client makes one request for each call. Unlike the dynamic client, it returns
// the reply to a delete, and tells an absent object from an absent kind.
type Client struct {
	rest rest.Interface
	// user is who the requests about objects impersonate, if anyone.
	user string
	// dryRun says that Apply, Post, Update, PatchMetadata and Delete store nothing.
	dryRun bool
}

// NewClient returns a client for a cluster.
func NewClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	config = dynamic.ConfigFor(config)
	config.ContentType, config.AcceptContentTypes = "application/json", "application/json"
	client, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{rest: client}, nil
}

// As returns a client that impersonates a ServiceAccount, and so has only its permissions.
func (c *Client) As(namespace, account string) Interface {
	return &Client{rest: c.rest, user: serviceaccount.MakeUsername(namespace, account), dryRun: c.dryRun}
}

// DryRun returns a client whose Apply, Post, Update, PatchMetadata and Delete return their
// result but store nothing. The last two make no request.
func (c *Client) DryRun() Interface { return &Client{rest: c.rest, user: c.user, dryRun: true} }

// User returns the user that the client impersonates. It is empty for Segue itself.
func (c *Client) User() string { return c.user }

// IsAbsent says whether the server answered that an object does not exist. A 404
// for a path that it does not serve says nothing about the object.
func IsAbsent(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) &&
		status.ErrStatus.Details != nil && status.ErrStatus.Details.Name != ""
}

// Refused says whether a write that failed is certain to have had no effect.
func Refused(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && status.ErrStatus.Code >= http.StatusBadRequest && status.ErrStatus.Code < http.StatusInternalServerError
}

// IsPermissionDenied says whether RBAC refused a request. Quotas and admission also answer
// 403, but their messages name no user.
func IsPermissionDenied(err error) bool {
	// The text matches both `User "name"` and `user "name"`.
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), `ser "`)
}

func groupVersionPath(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// forKind points a request at a kind's collection, as the user that the client
// impersonates.
func (c *Client) forKind(request *rest.Request, kind Kind, namespace string) *rest.Request {
	if c.user != "" {
		request.SetHeader(transport.ImpersonateUserHeader, c.user)
	}
	return request.AbsPath(groupVersionPath(kind.GroupVersion())).
		NamespaceIfScoped(namespace, kind.Namespaced && namespace != "").Resource(kind.Resource)
}

func sendForObject(ctx context.Context, request *rest.Request) (*Object, error) {
	body, err := sendForBody(ctx, request)
	if err != nil {
		return nil, err
	}
	return decodeObject(body)
}

func send(ctx context.Context, request *rest.Request, reply any) error {
	body, err := sendForBody(ctx, request)
	if err != nil {
		return err
	}
	return DecodeInto(body, reply)
}

// noAnswerError is a context.DeadlineExceeded that names the limit.
type noAnswerError struct{}

func (noAnswerError) Error() string {
	return fmt.Sprintf("the API server has not answered within the limit of %s a request", requestTimeout)
}

func (noAnswerError) Unwrap() error { return context.DeadlineExceeded }

func sendForBody(ctx context.Context, request *rest.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, requestTimeout, noAnswerError{})
	defer cancel()
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
			return nil, context.Cause(ctx)
		}
		return nil, err
	}
	return result.Raw()
}
