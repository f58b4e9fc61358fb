//! The smaller sections: workflows, labels and deployment settings.

use indexmap::IndexMap;
use serde::Deserialize;

use super::{Availability, Diagnostic, Function, Parser, Workflow};
use crate::yaml::Node;

impl Parser<'_> {
    pub(super) fn read_workflows(&mut self) -> IndexMap<String, Workflow> {
        let mut workflows = IndexMap::new();
        for (name, body) in self.root.at("workflows").entries() {
            if body.is_null() {
                self.report
                    .add(Diagnostic::error(format!("`{name}` has no `mapping`")).at(name.span, "needs `mapping`"));
            }
            let parameters = self.parameters(body.at("parameters"), "parameter");
            let Some(implementation) = self.implementation(body.get("mapping").unwrap_or(body), name.as_str()) else {
                continue;
            };
            self.check_script_inputs(&implementation, body.at("parameters"));
            let availability = Availability::deserialize(body.at("availability_rules").to_value()).unwrap_or_default();
            workflows.insert(name.to_string(), Workflow { implementation, parameters, availability });
        }
        workflows
    }

    /// Reads `outputs` or `capabilities`.
    pub(super) fn read_values(&self, section: &str) -> IndexMap<String, Node> {
        self.root
            .at(section)
            .entries()
            .iter()
            .map(|(name, body)| (name.to_string(), body.at("value").clone()))
            .collect()
    }

    pub(super) fn read_labels(&mut self) -> IndexMap<String, Vec<Node>> {
        let mut labels = IndexMap::new();
        for (name, body) in self.root.at("labels").entries() {
            let values = body.at("values").items();
            values.iter().for_each(|value| self.refuse_attribute(value, "a label"));
            labels.insert(name.to_string(), values.to_vec());
        }
        labels
    }

    fn refuse_attribute(&mut self, value: &Node, what: &str) {
        if value.get(Function::GetAttribute.name()).is_some() {
            let error = Diagnostic::error(format!("{what} cannot use `get_attribute`"));
            self.report.add(error.at(value.span, "needed before any instance exists"));
        }
    }

    /// Nothing runs a schedule without a Manager, but a blueprint that one would refuse is refused.
    pub(super) fn check_schedules(&mut self) {
        for (name, schedule) in self.root.at("deployment_settings").at("default_schedules").entries() {
            let warning =
                Diagnostic::warning(format!("the schedule `{name}` will not run")).at(name.span, "needs a Manager");
            self.report.add(warning.help("have cron or your CI call `ctl run-workflow`"));
            let parameters = schedule.at("workflow_parameters");
            for value in parameters.entries().values().chain([parameters]) {
                self.refuse_attribute(value, "a schedule's `workflow_parameters`");
            }
            let mut check = |node: &Node, is_valid: fn(&str) -> bool, expected: &str| {
                if let Some(text) = node.as_str().filter(|text| !is_valid(text)) {
                    self.report.add(Diagnostic::error(format!("`{text}` is not {expected}")).at(node.span, "here"));
                }
            };
            for day in schedule.at("weekdays").items() {
                check(day, is_weekday, "a weekday: su, mo, tu, we, th, fr or sa");
            }
            check(schedule.at("recurrence"), is_period, "a period, such as `2 weeks`");
            check(
                schedule.at("timezone"),
                |zone| jiff::tz::TimeZone::get(zone).is_ok() || jiff::tz::db().is_definitively_empty(),
                "a time zone",
            );
            for time in ["since", "until"] {
                check(schedule.at(time), is_time, "a time, such as `2030-01-31 13:00`, `13:00` or `+1 day`");
            }
        }
    }
}

fn is_weekday(text: &str) -> bool {
    ["su", "mo", "tu", "we", "th", "fr", "sa"].iter().any(|day| text.to_lowercase().ends_with(day))
}

fn is_period(text: &str) -> bool {
    const UNITS: [&str; 14] =
        ["sec", "second", "min", "minute", "h", "hour", "d", "day", "w", "week", "mo", "month", "y", "year"];
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    unit.len() < text.len() && UNITS.contains(&unit.trim().trim_end_matches('s'))
}

fn is_time(text: &str) -> bool {
    if let Some(periods) = text.strip_prefix('+') {
        return periods.split('+').all(is_period);
    }
    let parse = |format| jiff::fmt::strtime::parse(format, text).is_ok();
    ["%Y-%m-%d %H:%M:%S", "%Y-%m-%d %H:%M", "%Y-%m-%d", "%H:%M:%S", "%H:%M"].into_iter().any(parse)
}
