//! The environment variables of the Azure command-line tools, which `object_store` does not read.

use object_store::azure::AzureConfigKey;

/// Returns the settings in `AZURE_STORAGE_CONNECTION_STRING`, or else in `AZURE_STORAGE_ACCOUNT` and
/// `AZURE_STORAGE_KEY`. There are none if `bucket_url` names another account.
pub(super) fn read_azure_settings(
    bucket_url: &str,
    get_variable: impl Fn(&str) -> Option<String>,
) -> Vec<(AzureConfigKey, String)> {
    let connection_string = get_variable("AZURE_STORAGE_CONNECTION_STRING");
    let get_setting = |name: &str, variable: Option<&str>| match &connection_string {
        Some(text) => {
            let mut pairs = text
                .split(';')
                .filter_map(|pair| pair.trim().split_once('='));
            let (_, value) = pairs.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
            Some(value.to_owned())
        }
        None => get_variable(variable?),
    };
    let mut endpoint = get_setting("BlobEndpoint", None);
    let account = get_setting("AccountName", Some("AZURE_STORAGE_ACCOUNT")).or_else(|| {
        let (_, host) = endpoint.as_ref()?.split_once("://")?;
        Some(host.split_once('.')?.0.to_owned())
    });
    if let Some((_, host)) = bucket_url.split_once('@')
        && account
            .as_deref()
            .is_some_and(|account| host.split('.').next() != Some(account))
    {
        return Vec::new();
    }
    if let (None, Some(account), Some(suffix)) =
        (&endpoint, &account, get_setting("EndpointSuffix", None))
    {
        endpoint = Some(format!("https://{account}.blob.{suffix}"));
    }
    let settings = [
        (AzureConfigKey::AccountName, account),
        (
            AzureConfigKey::AccessKey,
            get_setting("AccountKey", Some("AZURE_STORAGE_KEY")),
        ),
        (
            AzureConfigKey::SasKey,
            get_setting("SharedAccessSignature", None),
        ),
        (AzureConfigKey::Endpoint, endpoint),
        (
            AzureConfigKey::UseEmulator,
            get_setting("UseDevelopmentStorage", None),
        ),
    ];
    settings
        .into_iter()
        .filter_map(|(key, value)| Some((key, value?)))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONNECTION_STRING: &str = "AZURE_STORAGE_CONNECTION_STRING";

    fn read_values(bucket_url: &str, variables: &[(&str, &str)]) -> Vec<String> {
        let settings = read_azure_settings(bucket_url, |name| {
            let (_, value) = variables.iter().find(|(key, _)| *key == name)?;
            Some((*value).to_owned())
        });
        settings.into_iter().map(|(_, value)| value).collect()
    }

    #[test]
    fn connection_string_precedes_the_account_and_key() {
        let text = "AccountName=me;AccountKey=a2V5==;EndpointSuffix=example.test;";
        let variables = [
            ("AZURE_STORAGE_ACCOUNT", "you"),
            ("AZURE_STORAGE_KEY", "b2s="),
            (CONNECTION_STRING, text),
        ];
        assert_eq!(read_values("az://lake", &variables[..2]), ["you", "b2s="]);
        assert_eq!(
            read_values("az://lake", &variables),
            ["me", "a2V5==", "https://me.blob.example.test"]
        );
    }

    #[test]
    fn settings_of_another_account_are_ignored() {
        let endpoint = "https://me.blob.example.test";
        let text = format!("BlobEndpoint={endpoint};SharedAccessSignature=sv=1&sig=x");
        let variables = [(CONNECTION_STRING, text.as_str())];
        assert_eq!(
            read_values("abfss://lake@me.dfs.example.test", &variables),
            ["me", "sv=1&sig=x", endpoint]
        );
        assert!(read_values("abfss://lake@you.dfs.example.test", &variables).is_empty());
    }
}
