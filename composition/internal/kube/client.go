package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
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

// Get reads an object from storage. It returns nil if there is none.
func (c *Client) Get(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	object, err := sendForObject(ctx, c.forKind(c.rest.Get(), kind, namespace).Name(name))
	if IsAbsent(err) {
		return nil, nil
	}
	return object, err
}

// Find is Get for a client that has permission to list, but perhaps not to get.
func (c *Client) Find(ctx context.Context, kind Kind, namespace, name string) (*Object, error) {
	var list struct {
		Items []map[string]any `json:"items"`
	}
	request := c.forKind(c.rest.Get(), kind, namespace).Param("fieldSelector", fields.OneTermEqualSelector("metadata.name", name).String())
	if err := send(ctx, request, &list); err != nil || len(list.Items) == 0 {
		return nil, err
	}
	object := NewObject(list.Items[0])
	object.SetGroupVersionKind(kind.GroupVersionKind)
	return object, nil
}

// GetWithFields is Get for a caller that needs to know who manages which field.
func (c *Client) GetWithFields(ctx context.Context, kind Kind, namespace, name string) (*Object, []metav1.ManagedFieldsEntry, error) {
	var full unstructured.Unstructured
	if err := send(ctx, c.forKind(c.rest.Get(), kind, namespace).Name(name), &full.Object); IsAbsent(err) {
		return nil, nil, nil
	} else if err != nil {
		return nil, nil, err
	}
	entries := full.GetManagedFields()
	return NewObject(full.Object), entries, nil
}

// Visit calls visit, until it returns false, for the metadata of each object that
// matches a label selector. An empty namespace means all.
func (c *Client) Visit(ctx context.Context, kind Kind, namespace, selector string, visit func(*Object) bool) error {
	return c.visit(ctx, kind, namespace, selector, "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json", visit)
}

// ListObjects returns the full objects that match a label selector. An empty namespace
// means all.
func (c *Client) ListObjects(ctx context.Context, kind Kind, namespace, selector string) ([]*Object, error) {
	var objects []*Object
	err := c.visit(ctx, kind, namespace, selector, "application/json", func(object *Object) bool {
		objects = append(objects, object)
		return true
	})
	if err != nil {
		return nil, err
	}
	return objects, nil
}

// VisitWithFields calls visit, until it fails, for each full object of a kind and its managedFields.
func (c *Client) VisitWithFields(ctx context.Context, kind Kind, visit func(*Object, []metav1.ManagedFieldsEntry) error) error {
	var failure error
	err := c.visitItems(ctx, kind, "", "", "application/json", func(item *unstructured.Unstructured) bool {
		entries := item.GetManagedFields()
		failure = visit(NewObject(item.Object), entries)
		return failure == nil
	})
	return errors.Join(err, failure)
}

func (c *Client) visit(ctx context.Context, kind Kind, namespace, selector, accept string, visit func(*Object) bool) error {
	return c.visitItems(ctx, kind, namespace, selector, accept, func(item *unstructured.Unstructured) bool { return visit(NewObject(item.Object)) })
}

func (c *Client) visitItems(ctx context.Context, kind Kind, namespace, selector, accept string, visit func(*unstructured.Unstructured) bool) error {
	for token := ""; ; {
		var page struct {
			Metadata metav1.ListMeta  `json:"metadata"`
			Items    []map[string]any `json:"items"`
		}
		request := c.forKind(c.rest.Get(), kind, namespace).SetHeader("Accept", accept).
			Param("labelSelector", selector).Param("limit", pageSize).Param("continue", token)
		if err := send(ctx, request, &page); err != nil {
			return err
		}
		for _, item := range page.Items {
			object := &unstructured.Unstructured{Object: item}
			object.SetGroupVersionKind(kind.GroupVersionKind)
			if !visit(object) {
				return nil
			}
		}
		token = page.Metadata.Continue
		if token == "" {
			return nil
		}
	}
}

// Apply applies an object on the server, taking its fields from other managers.
func (c *Client) Apply(ctx context.Context, kind Kind, namespace, name, manager string, content map[string]any) (*Object, error) {
	// An apply refuses unknown fields in any case. Strict would only have the server parse the body
	// a second time, in search of repeated keys, which a map cannot have.
	request := c.forKind(c.rest.Patch(types.ApplyPatchType), kind, namespace).Name(name).Param("force", "true")
	return c.write(ctx, request, manager, metav1.FieldValidationIgnore, content)
}

// Post creates an object by a plain request, which fails if its name is taken.
func (c *Client) Post(ctx context.Context, kind Kind, namespace, manager string, content map[string]any) (*Object, error) {
	return c.write(ctx, c.forKind(c.rest.Post(), kind, namespace).SetHeader("Content-Type", "application/json"), manager, metav1.FieldValidationStrict, content)
}

// Update gives an object other content, labels and annotations. It fails with a conflict if the
// object has changed since it was read. Like Apply, it needs only the permission to patch.
func (c *Client) Update(ctx context.Context, kind Kind, live *Object, manager string, content map[string]any) (*Object, error) {
	operations := append(replaceContent(live, content),
		operation{Op: "replace", Path: "/metadata/uid", Value: live.GetUID()},
		operation{Op: "replace", Path: "/metadata/resourceVersion", Value: live.GetResourceVersion()})
	return c.write(ctx, c.forKind(c.rest.Patch(types.JSONPatchType), kind, live.GetNamespace()).Name(live.GetName()), manager, metav1.FieldValidationStrict, operations)
}

// write sends a value as JSON, in a field manager's name.
func (c *Client) write(ctx context.Context, request *rest.Request, manager, validation string, value any) (*Object, error) {
	body, err := Encode(value)
	if err != nil {
		return nil, err
	}
	request.Param("fieldManager", manager).Param("fieldValidation", validation)
	if c.dryRun {
		request.Param("dryRun", metav1.DryRunAll)
	}
	return sendForObject(ctx, request.Body(body))
}

// Put replaces an object of one of Segue's own kinds, or a subresource of it, or creates it if it
// has no resource version. It decodes the stored object into reply.
func (c *Client) Put(ctx context.Context, kind Kind, object metav1.Object, subresource string, reply any) error {
	body, err := json.Marshal(object)
	if err != nil {
		return err
	}
	request := c.forKind(c.rest.Post(), kind, object.GetNamespace())
	if object.GetResourceVersion() != "" {
		request = c.forKind(c.rest.Put(), kind, object.GetNamespace()).Name(object.GetName())
	}
	if subresource != "" {
		request.SubResource(subresource)
	}
	return send(ctx, request.SetHeader("Content-Type", "application/json").Param("fieldValidation", metav1.FieldValidationIgnore).Body(body), reply)
}

// CheckCreate asks whether the server would create an object if its name were
// free. Validation and admission both come before the check of the name.
func (c *Client) CheckCreate(ctx context.Context, kind Kind, namespace string, content map[string]any) error {
	body, err := json.Marshal(content)
	if err != nil {
		return err
	}
	_, err = sendForObject(ctx, c.forKind(c.rest.Post(), kind, namespace).SetHeader("Content-Type", "application/json").
		Param("dryRun", metav1.DryRunAll).Param("fieldValidation", metav1.FieldValidationStrict).Body(body))
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

// operation is one step of a JSON patch.
type operation struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value,omitempty"`
}

// SetStatus replaces an object's status. It fails with a conflict if the object
// has changed since it was read.
func (c *Client) SetStatus(ctx context.Context, kind Kind, object *Object, status map[string]any) (*Object, error) {
	body, err := json.Marshal([]operation{
		{Op: "replace", Path: "/metadata/resourceVersion", Value: object.GetResourceVersion()},
		{Op: "add", Path: "/status", Value: status},
	})
	if err != nil {
		return nil, err
	}
	return sendForObject(ctx, c.forKind(c.rest.Patch(types.JSONPatchType), kind, object.GetNamespace()).
		Name(object.GetName()).SubResource("status").Param("fieldValidation", metav1.FieldValidationIgnore).Body(body))
}

// PatchMetadata sets fields of an object's metadata. It fails with a conflict if
// the object has changed since it was read.
func (c *Client) PatchMetadata(ctx context.Context, kind Kind, object *Object, metadata map[string]any) (*Object, error) {
	if c.dryRun {
		return object.patched(metadata)
	}
	metadata["resourceVersion"] = object.GetResourceVersion()
	body, err := json.Marshal(map[string]any{"metadata": metadata})
	if err != nil {
		return nil, err
	}
	return sendForObject(ctx, c.forKind(c.rest.Patch(types.MergePatchType), kind, object.GetNamespace()).Name(object.GetName()).Body(body))
}

// RemoveFinalizer removes one finalizer from an object, even if other fields have changed
// since it was read. It succeeds if the object is gone.
func (c *Client) RemoveFinalizer(ctx context.Context, kind Kind, object metav1.Object, finalizer string) error {
	index := slices.Index(object.GetFinalizers(), finalizer)
	if index < 0 {
		return nil
	}
	path := fmt.Sprintf("/metadata/finalizers/%d", index)
	body, err := json.Marshal([]operation{
		{Op: "test", Path: "/metadata/uid", Value: object.GetUID()},
		{Op: "test", Path: path, Value: finalizer},
		{Op: "remove", Path: path},
	})
	if err != nil {
		return err
	}
	_, err = sendForBody(ctx, c.forKind(c.rest.Patch(types.JSONPatchType), kind, object.GetNamespace()).Name(object.GetName()).
		Param("fieldValidation", metav1.FieldValidationIgnore).Body(body))
	switch {
	case IsAbsent(err):
		return nil
	case isFailedPatchTest(err):
		return Stale(err)
	}
	return err
}

// isFailedPatchTest says whether a test operation of a JSON patch has failed. Admission also
// answers 422, but gives a reason, where the server has only its generic words for this.
func isFailedPatchTest(err error) bool {
	generic := apierrors.NewGenericServerResponse(http.StatusUnprocessableEntity, "", schema.GroupResource{}, "", "", 0, false)
	return apierrors.IsInvalid(err) && err.Error() == generic.Error()
}

// Delete deletes an object, provided that it is unchanged since it was read. It
// returns what is left of it while finalizers or a grace period hold it, or nil
// once it is gone.
func (c *Client) Delete(ctx context.Context, kind Kind, object metav1.Object, propagation metav1.DeletionPropagation) (*Object, error) {
	if c.dryRun {
		return nil, nil
	}
	body, err := json.Marshal(metav1.DeleteOptions{
		TypeMeta:          metav1.TypeMeta{APIVersion: "meta.k8s.io/v1", Kind: "DeleteOptions"},
		Preconditions:     &metav1.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())},
		PropagationPolicy: &propagation,
	})
	if err != nil {
		return nil, err
	}
	reply, err := sendForObject(ctx, c.forKind(c.rest.Delete(), kind, object.GetNamespace()).Name(object.GetName()).
		SetHeader("Content-Type", "application/json").Body(body))
	if IsAbsent(err) {
		return nil, nil
	}
	if err != nil || !reply.Deleting() {
		return nil, err
	}
	// With no finalizer and no grace period, the reply is the object's last state. A
	// Namespace is the exception, because it also has finalizers in its spec.
	grace := reply.GetDeletionGracePeriodSeconds()
	if len(reply.GetFinalizers()) == 0 && grace != nil && *grace == 0 && kind.GroupKind() != Namespaces.GroupKind() {
		return nil, nil
	}
	return reply, nil
}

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
