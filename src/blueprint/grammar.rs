//! Which keys the language has, what each holds, and since which version.

use super::shape::{Field, Shape, Shape::*, field};

const EXECUTOR: Shape = OneOf(&["central_deployment_agent", "host_agent"]);
const TEXTS: Shape = ListOf(&Text);

const TYPE: Field = field("type", &Text);
const DEFAULT: Field = field("default", &Any);
const DESCRIPTION: Field = field("description", &Text);
const REQUIRED: Field = field("required", &Boolean).since(2);
const ITEM_TYPE: Field = field("item_type", &Text).since(4);
const CONSTRAINTS: Field = field("constraints", &ListOf(&Mapping));
const DISPLAY_LABEL: Field = field("display_label", &Text).since(3);
const DERIVED_FROM: Field = field("derived_from", &Text);

const PROPERTIES: Shape = MapOf(&Record(&[TYPE, DEFAULT, DESCRIPTION, REQUIRED]));
const PARAMETERS: Shape = MapOf(&Record(&[TYPE, ITEM_TYPE, DEFAULT, DESCRIPTION, REQUIRED, CONSTRAINTS]));
const INPUTS: Shape = MapOf(&Record(&[
    TYPE,
    ITEM_TYPE,
    DEFAULT,
    DESCRIPTION,
    REQUIRED,
    CONSTRAINTS,
    DISPLAY_LABEL,
    field("hidden", &Boolean).since(3),
    field("display", &Record(&[field("rows", &Integer)])),
]));

const fn operation(inputs: &'static Shape) -> [Field; 7] {
    [
        field("implementation", &Text),
        field("inputs", inputs),
        field("executor", &EXECUTOR),
        field("max_retries", &AtLeast(&Integer, -1)).since(1),
        field("retry_interval", &AtLeast(&Number, 0)).since(1),
        field("timeout", &AtLeast(&Number, 0)),
        field("timeout_recoverable", &Boolean),
    ]
}
const TYPE_INTERFACES: Shape = MapOf(&MapOf(&Either(&[Text, Record(&operation(&INPUTS))])));
const TEMPLATE_INTERFACES: Shape = MapOf(&MapOf(&Either(&[Text, Record(&operation(&Mapping))])));

const COUNT: Shape = Either(&[AtLeast(&Integer, 0), Function]);
const SCALING: Shape = Record(&[
    field("default_instances", &COUNT),
    field("min_instances", &COUNT),
    field("max_instances", &Either(&[AtLeast(&Integer, -1), OneOf(&["UNBOUNDED"]), Function])),
]);

const NODE_TEMPLATE: Shape = Record(&[
    TYPE.required(),
    field("properties", &Mapping),
    field("interfaces", &TEMPLATE_INTERFACES),
    field(
        "relationships",
        &ListOf(&Record(&[
            TYPE.required(),
            field("target", &Text).required(),
            field("properties", &Mapping),
            field("source_interfaces", &TEMPLATE_INTERFACES),
            field("target_interfaces", &TEMPLATE_INTERFACES),
        ])),
    ),
    field("capabilities", &Record(&[field("scalable", &Record(&[field("properties", &SCALING)]))])).since(3),
    field("instances", &Record(&[field("deploy", &AtLeast(&Integer, 0)).required()])),
]);

const PLUGIN: Shape = Record(&[
    field("executor", &EXECUTOR).required(),
    field("source", &Text),
    field("install", &Boolean),
    field("install_arguments", &Text).since(1),
    field("package_name", &Text).since(2),
    field("package_version", &Text).since(2),
    field("supported_platform", &Text).since(2),
    field("distribution", &Text).since(2),
    field("distribution_version", &Text).since(2),
    field("distribution_release", &Text).since(2),
    field("properties_description", &Text).since(5),
    field("properties", &MapOf(&Record(&[TYPE, DESCRIPTION, DISPLAY_LABEL, field("value", &Any)]))).since(5),
]);

const WORKFLOW: Shape = Record(&[
    field("mapping", &Text).required(),
    field("parameters", &PARAMETERS),
    field("is_cascading", &Boolean),
    field(
        "availability_rules",
        &Record(&[
            field("available", &Boolean),
            field("node_instances_active", &ListOf(&OneOf(&["all", "partial", "none"]))),
            field("node_types_required", &TEXTS),
        ]),
    )
    .since(4),
]);

const GROUP: Shape = Record(&[
    field("members", &TEXTS).required(),
    field(
        "policies",
        &MapOf(&Record(&[
            TYPE.required(),
            field("properties", &Mapping),
            field("triggers", &MapOf(&Record(&[TYPE.required(), field("parameters", &Mapping)]))),
        ])),
    ),
]);

const SCHEDULE: Shape = Record(&[
    field("workflow", &Text).required(),
    field("since", &Text).required(),
    field("until", &Text),
    field("recurrence", &Text),
    field("timezone", &Text),
    field("weekdays", &TEXTS),
    field("count", &Integer),
    field("slip", &Integer),
    field("default_enabled", &Boolean),
    field("stop_after_fail", &Boolean),
    field("workflow_parameters", &Mapping),
    field(
        "execution_arguments",
        &Record(&[
            field("force", &Boolean),
            field("is_dry_run", &Boolean),
            field("wait_after_fail", &Integer),
            field("allow_custom_parameters", &Boolean),
        ]),
    ),
]);

const VALUES: Shape = MapOf(&Record(&[field("value", &Any).required(), DESCRIPTION]));
const SOURCE: Field = field("source", &Text).required();

/// A whole blueprint. Its version and imports are checked as they are loaded.
pub const BLUEPRINT: Shape = Record(&[
    field("tosca_definitions_version", &Any),
    field("imports", &Any),
    DESCRIPTION.since(2),
    field("metadata", &Mapping),
    field("dsl_definitions", &Either(&[Mapping, ListOf(&Any)])).since(2),
    field("inputs", &INPUTS),
    field("node_templates", &MapOf(&NODE_TEMPLATE)),
    field("outputs", &VALUES),
    field("capabilities", &VALUES),
    field("labels", &MapOf(&Record(&[field("values", &ListOf(&Either(&[Text, Mapping]))).required()]))),
    field("blueprint_labels", &MapOf(&Record(&[field("values", &TEXTS).required()]))),
    field("resource_tags", &Mapping).since(3),
    field(
        "data_types",
        &MapOf(&Record(&[DERIVED_FROM, DESCRIPTION, field("version", &Text), field("properties", &PROPERTIES)])),
    )
    .since(2),
    field(
        "node_types",
        &MapOf(&Record(&[
            DERIVED_FROM,
            field("properties", &PROPERTIES),
            field("interfaces", &TYPE_INTERFACES),
            field("runtime_properties", &PROPERTIES).since(5),
        ])),
    ),
    field(
        "relationships",
        &MapOf(&Record(&[
            DERIVED_FROM,
            field("properties", &PROPERTIES),
            field("source_interfaces", &TYPE_INTERFACES),
            field("target_interfaces", &TYPE_INTERFACES),
        ])),
    ),
    field("plugins", &MapOf(&PLUGIN)),
    field("workflows", &MapOf(&Either(&[Text, WORKFLOW]))),
    field("groups", &MapOf(&GROUP)),
    field(
        "policies",
        &MapOf(&Record(&[TYPE.required(), field("targets", &TEXTS).required(), field("properties", &SCALING)])),
    )
    .since(3),
    field("policy_types", &MapOf(&Record(&[SOURCE, field("properties", &PROPERTIES)]))),
    field("policy_triggers", &MapOf(&Record(&[SOURCE, field("parameters", &PROPERTIES)]))),
    field(
        "deployment_settings",
        &Record(&[
            field("display_name", &Either(&[Text, Mapping])),
            field("id_template", &Text),
            field("default_groups", &ListOf(&Any)),
            field("default_schedules", &MapOf(&SCHEDULE)),
        ]),
    ),
]);
