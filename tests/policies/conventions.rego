# Conftest's conventions, and the built-ins that policies lean on, in Rego v0.
package terraform.old

import data.lib as shared

changes[resource] {
	resource := input.resource_changes[_]
	resource.change.actions != ["no-op"]
}

deny[msg] {
	changes[resource]
	re_match("^tls_", resource.type)
	any([shared.does(resource, "create"), false])
	msg := sprintf("%v: %v, %q", [resource.address, resource.change.actions, resource.name])
}

violation_with_details[{"msg": msg, "details": {}}] {
	all([true, count(changes) > 0])
	msg := sprintf("%d changes: %v", [count(changes), {type | type := changes[_].type}])
}

# A built-in that is given null is undefined, and null has no members.
deny_null[msg] {
	resource := input.resource_changes[_]
	not startswith(resource.change.before, "a")
	shared.lacks(resource.change.before, "id")
	sprintf("%s is new", [resource.address], msg)
}

warn_built_ins[msg] {
	net.cidr_contains("10.0.0.0/8", "10.1.0.0/16")
	glob.match("*.example.com", [], "www.example.com")
	semver.compare(input.terraform_version, "1.0.0") == 1
	time.parse_rfc3339_ns(input.timestamp) > 0
	msg := concat(" ", [json.marshal(object.get(input, ["a", "b"], {"c": 1.5})), base64.encode("a"), upper("é")])
}

deny_excepted["never"] { true }

warn_excepted["never"] { true }

violation["kept, as the exception names other rules"] { true }

denying["not a rule of Conftest's"] { true }

exception[rules] {
	rules := ["excepted"]
}
