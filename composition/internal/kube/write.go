package kube

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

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
